/* Python identifiers for names that may be anything. */
#pragma once

#include "base/json/json.h"

typedef enum hw_name_kind {
    HW_NAME_FUNCTION,
    HW_NAME_PARAMETER,
} hw_name_kind;

/*
 * Maps each key of `names`, in order, to a distinct ASCII identifier. A name that can stand as it
 * is keeps its spelling, whatever precedes it. NULL when out of memory.
 */
hw_json *hw_python_names(const hw_json *names, hw_name_kind kind);

/* Appends an identifier for one more name, distinct from the values of `taken`. */
void hw_python_name(hw_buf *out, const char *name, hw_name_kind kind, const hw_json *taken);

/* Why a variable may not have this name, as a predicate; NULL if it may. It may hide a builtin. */
const char *hw_python_global_fault(const char *name);
