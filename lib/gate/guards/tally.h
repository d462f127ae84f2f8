/* A call's part in the totals of all its guards, which are reserved together. */
#pragma once

#include "gate/guards/guarding.h"
#include "store/totals.h"

/* Both arrays have room for every total there is. */
typedef struct hw_tally {
    hw_total_claim *claims;
    struct hw_total_use {
        const hw_guarding *check;
        size_t index; /* among its guard's */
    } * uses;
    size_t count;
} hw_tally;

/* Adds that total of the guard, or objects if the call cannot be counted. 0 or -ENOMEM. */
int hw_tally_add(hw_tally *t, const hw_guarding *c, size_t index);
/* Charges the call, and objects to each excess. Its earlier charges stay unless it `replaces`. */
int hw_tally_reserve(hw_tally *t, hw_gate *gate, hw_gate_call *call, bool replaces, hw_error *err);

/* Around a review. Each may settle the call, as a stage does. A window counts from the yes. */
bool hw_tally_begin_waiting(hw_gate *gate, hw_gate_call *call);
bool hw_tally_end_waiting(hw_gate *gate, hw_gate_call *call);
/* If this fails, the totals only stay too high. */
void hw_tally_release(hw_gate *gate, const hw_gate_call *call);

/* Gives a new gate's memory the lineage that `per: run` means, and keeps that for a resume. */
int hw_tally_name_run(hw_gate *gate, hw_error *err);
