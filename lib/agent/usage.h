/* What a model's turns have taken: tokens, money and time. */
#pragma once

#include "agent/model/model.h"

typedef struct hw_usage {
    int64_t turns;
    int64_t model_ns;
    hw_tokens tokens;
    hw_sum cost; /* empty without `model.prices` */
} hw_usage;

/* Of one turn, which may have failed. */
hw_usage hw_usage_of(const hw_model_reply *reply, int64_t model_ns);
void hw_usage_add(hw_usage *total, const hw_usage *more);
/* What counts against a budget of tokens. */
int64_t hw_usage_charge(const hw_usage *usage);

/* Adds the members that a step and a result's `usage` have in common. */
void hw_usage_report(const hw_usage *usage, int64_t began_ns, hw_json *object);
/* Adds those of the journal's `turn` record. */
void hw_usage_journal(const hw_usage *usage, hw_json *fields);

/* With the time at which it began, for another process to go on from. */
hw_json *hw_usage_save(const hw_usage *usage, int64_t began_ns);
void hw_usage_restore(const hw_json *saved, hw_usage *usage, int64_t *began_ns);
