/* {"$file": NAME, "bytes": N, "sha256": HEX} stands for a file among a call's arguments. */
#pragma once

#include "base/json/json.h"
#include "store/transfers.h"

hw_json *hw_reference_new(const hw_transfer *file);
/* False unless it has exactly that form. `out` gets no `id`. */
bool hw_reference_read(const hw_json *value, hw_transfer *out);

/* Gives what is to stand for the file; NULL for a failure. */
typedef hw_json *hw_reference_fn(const hw_transfer *file, void *context);

/* A tree that borrows from `value`, with each reference replaced. It is not whole after a failure.
 */
hw_json *hw_references_replace(const hw_json *value, hw_reference_fn *replace, void *context);
/* Replaces each by its name. */
hw_json *hw_references_name(const hw_json *value);

/* Start from { 0 }. */
typedef struct hw_file_list {
    hw_transfer *items;
    size_t count;
} hw_file_list;

void hw_file_list_clear(hw_file_list *list);
#define HW_AUTO_FILE_LIST __attribute__((cleanup(hw_file_list_clear)))
int hw_file_list_add(hw_file_list *list, const hw_transfer *file, hw_error *err);
/* The one with that name and those contents, or NULL. */
const hw_transfer *hw_file_list_find(const hw_file_list *list, const hw_transfer *like);

/* Adds each reference within `value`. -E2BIG once the list has more than `limit`. */
int hw_references_list(const hw_json *value, size_t limit, hw_file_list *list, hw_error *err);
