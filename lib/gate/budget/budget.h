/* Counts what a run and its caller spend. Thread-safe. stages/budget.c acts on the answers. */
#pragma once

#include "gate/stages.h"

typedef struct hw_budget hw_budget;

typedef enum hw_period {
    HW_PERIOD_RUN,
    HW_PERIOD_DAY,
    HW_PERIOD_COUNT,
} hw_period;

/* A limit is a period and a meter. This is a set of them. */
typedef unsigned hw_limits;

static inline hw_limits hw_limit_of(hw_period period, hw_meter meter)
{
    return 1U << (period * HW_METER_COUNT + meter);
}

typedef struct hw_charge {
    int64_t amounts[HW_METER_COUNT];
    hw_store *store; /* untouched unless a daily limit counts one of the amounts */
    const char *caller;
    int64_t day;
    bool durable;        /* must survive a crash of the machine */
    hw_limits waived;    /* may be exceeded */
    int64_t tokens_left; /* before this charge; set once a charge for tokens is reserved */
} hw_charge;

typedef struct hw_receipt {
    hw_limits exceeded; /* unless this is empty, nothing was reserved */
    hw_limits nearing;  /* have reached 80%; no other receipt says so again */
    int64_t spent[HW_PERIOD_COUNT][HW_METER_COUNT]; /* before this charge, where there is a limit */
} hw_receipt;

/* Days since the Unix epoch, each of which starts at the given hour. */
int64_t hw_budget_day(int64_t wall_ms, int64_t reset_hour_utc);

/* Reserves all of the amounts or none. Exceeding a limit is no failure: the receipt tells. */
int hw_budget_reserve(hw_budget *budget, const hw_charge *charge, hw_receipt *out, hw_error *err);
/* Undoes a reservation. If the store fails, the day's part of it stays spent. */
int hw_budget_give_back(hw_budget *budget, const hw_charge *charge, hw_error *err);

/* What the tightest limit had left before a charge on `meter`; INT64_MAX if there is none. */
int64_t hw_budget_left(const hw_budget *budget, const hw_receipt *receipt, hw_meter meter);

/* Notes limits that a reviewer would not waive, and returns all such limits of this run. */
hw_limits hw_budget_uphold(hw_budget *budget, hw_limits limits);

/* What the run has spent, and what was not waived. Neither while it spends. */
hw_json *hw_budget_save(const hw_budget *budget);
void hw_budget_restore(hw_budget *budget, const hw_json *saved);

/* Names each setting among `limits`, with what is used of it. */
void hw_budget_describe(const hw_budget *budget, const hw_charge *charge, const hw_receipt *receipt,
                        hw_limits limits, hw_buf *out);
