/*
 * Private to the JSON module: finds a member of a large object in constant time. cJSON keeps
 * members in a list, so without this any loop that looks up each key costs their number squared.
 * Only writers change an index, so threads may share a tree that they only read.
 */
#pragma once

#include "base/json/json.h"

/* NULL if there is none. */
hw_json *hw_json_index_find(const hw_json *object, const char *key);
/* Of an object's members, or an array's items. */
size_t hw_json_index_count(const hw_json *container);

/* After `member` was linked to `object`. False when out of memory. */
bool hw_json_index_add(hw_json *object, hw_json *member);
/* Before `member` gives its key and its place to `successor`, which may be NULL. */
void hw_json_index_remove(hw_json *container, const hw_json *member, hw_json *successor);
