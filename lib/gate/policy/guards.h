/* The guards, checked against the tools and compiled. Never changes; thread-safe. */
#pragma once

#include "gate/policy/names.h"

/* Where the value of a name in a guard comes from. */
typedef enum hw_name_source {
    HW_NAME_IN_ARGUMENTS,
    HW_NAME_IN_PRINCIPAL,
    HW_NAME_IN_LOOKUPS, /* an object of each lookup's result */
    HW_NAME_IN_RUN,
} hw_name_source;

typedef struct hw_name {
    hw_name_source source;
    const char *path;
    size_t lookup; /* which one, if it is from there */
} hw_name;

/* As it reads once the guard's first `lookups` have been made. */
hw_name hw_guard_read_name(const hw_guard_config *guard, size_t lookups, const char *name);

bool hw_total_max_is_number(const hw_total_config *total);

typedef struct hw_guard {
    const hw_guard_config *config;
    hw_schema **conditions; /* of `require`, in order */
    hw_json *facts;         /* by lookup, a list of the names that it is there for */
} hw_guard;

typedef struct hw_guards {
    hw_guard *items;
    size_t count;
    size_t total_count; /* of all of them */
} hw_guards;

int hw_guards_new(const hw_checker *checker, hw_guards **out, hw_error *err);
void hw_guards_free(hw_guards *guards);

/* Whether any that is enforced names the tool, and has a total if that is needed. */
bool hw_guards_cover(const hw_guards *guards, const hw_tool *tool, bool needs_total);
