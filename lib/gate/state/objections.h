/* What guards, flow and approval.policy hold against a call. They can only tighten its ruling. */
#pragma once

#include "config/config.h"

typedef struct hw_objection {
    /* Asks or denies. HW_ACTION_AUTO says that a rehearsal lacks the facts to decide. */
    hw_action action;
    hw_mode mode;
    const char *setting;
    const char *reason; /* for the reviewer and the journal */
    const char *advice; /* for the program, with no looked-up value; NULL if `reason` has none */
    const char *excess; /* by how much a total would pass its limit, or NULL */
    const char *value;  /* that fails a requirement, as it is shown; or NULL */
} hw_objection;

/* Start from { 0 }. */
typedef struct hw_objections {
    hw_action action;      /* the strongest; HW_ACTION_AUTO if there is none */
    char setting[48];      /* of the first of that strength */
    hw_buf reason, advice; /* of all of that strength */
    hw_json *raised;       /* by setting, an object with any "excess" or "value" */
    hw_json *unenforced;   /* of a rehearsal: the others, as the journal would have them */
} hw_objections;

void hw_objections_add(hw_objections *all, const hw_objection *one);
void hw_objections_clear(hw_objections *objections);

/* {"mode", "action", "decided_by", "reason"} */
hw_json *hw_objection_describe(const hw_objection *objection);

/* Whether a reviewer who was shown `shown`, an earlier `raised`, has seen all of them. */
bool hw_objections_were_shown(const hw_objections *objections, const hw_json *shown);
