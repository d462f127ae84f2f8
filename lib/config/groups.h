/* The names of reviewers' groups, which settings and tokens share. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define HW_LONGEST_GROUP 64

/* -EINVAL unless these bytes may name a group. */
int hw_group_check(const char *name, size_t size, hw_error *err);
