/* One guard, as it meets one call: the values of its names, and its objections. */
#pragma once

#include "gate/stages.h"

typedef struct hw_guarding {
    hw_gate *gate;
    hw_gate_call *call;
    const hw_guard *guard;
    size_t index;
    hw_json *lookups; /* those that have succeeded, by name */
    bool lacks_facts; /* in a rehearsal */
} hw_guarding;

typedef struct hw_setting_name {
    char text[48];
} hw_setting_name;

/* Such as "guards[0].totals[1]". */
hw_setting_name hw_guarding_setting(const hw_guarding *c, const char *part, size_t index);

const hw_json *hw_guarding_value(const hw_guarding *c, const char *name);
/* The same, before any but the first `lookups` have been made. */
const hw_json *hw_guarding_value_among(const hw_guarding *c, size_t lookups, const char *text);
/* Whether the name is of a lookup that has no result, to which there is an objection already. */
bool hw_guarding_is_unread(const hw_guarding *c, const char *text);

/* A copy of the value of that name, masked as the journal would have it. */
hw_json *hw_guarding_mask(const hw_guarding *c, const char *name, const hw_json *value);
/* Appends the start of that. */
void hw_guarding_show(const hw_guarding *c, hw_buf *out, const char *name, const hw_json *value);

/* Fills in its mode, and adds the guard's own reason. */
void hw_guarding_object(const hw_guarding *c, hw_objection objection);
