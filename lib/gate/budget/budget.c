#include "gate/budget/budget.h"

#include <string.h>
#include <sys/param.h>

#include "config/units.h"
#include "store/store.h"

/* More than a day, so that a clock set back, or another reset hour, finds no fresh budget. */
#define DAYS_KEPT 7
/* Only waivers lead past a limit. Here counting stops, far above any limit and below overflow. */
#define MAX_SPENT INT64_C(100000000000000000)

/* As in the settings' names, and in the store. */
static const char *const meter_names[HW_METER_COUNT] = {
    [HW_METER_TOOL_CALLS] = "tool_calls",
    [HW_METER_IRREVERSIBLE] = "irreversible",
    [HW_METER_COST] = "cost",
    [HW_METER_LLM_TURNS] = "llm_turns",
    [HW_METER_TOKENS] = "tokens",
    [HW_METER_RUNS] = "runs",
};

/* Every meter of one period. */
typedef struct account {
    hw_spending meters[HW_METER_COUNT];
} account;

struct hw_budget {
    int64_t limits[HW_PERIOD_COUNT][HW_METER_COUNT];
    pthread_mutex_t mutex; /* held across a transaction, so that run and day change as one */
    account run;
    hw_limits upheld;
};

void hw_budget_set_limits(hw_budget *budget, const hw_budget_config *config)
{
    memcpy(budget->limits[HW_PERIOD_RUN], config->per_run, sizeof config->per_run);
    memcpy(budget->limits[HW_PERIOD_DAY], config->per_day, sizeof config->per_day);
}

int hw_budget_new(const hw_budget_config *config, hw_budget **out, hw_error *err)
{
    hw_budget *budget = malloc(sizeof *budget);
    if (!budget)
        return hw_fail_memory(err);
    *budget = (hw_budget){ .mutex = PTHREAD_MUTEX_INITIALIZER };
    hw_budget_set_limits(budget, config);
    *out = budget;
    return 0;
}

void hw_budget_free(hw_budget *budget)
{
    free(budget);
}

int64_t hw_budget_day(int64_t wall_ms, int64_t reset_hour_utc)
{
    int64_t ms = wall_ms - reset_hour_utc * HW_HOUR_MS;
    return ms / HW_DAY_MS - (ms % HW_DAY_MS < 0);
}

static bool counts(const hw_budget *budget, const hw_charge *charge, hw_period period,
                   hw_meter meter)
{
    return charge->amounts[meter] > 0 && budget->limits[period][meter] != HW_NO_LIMIT;
}

static bool needs_store(const hw_budget *budget, const hw_charge *charge)
{
    for (hw_meter meter = 0; meter < HW_METER_COUNT; meter++)
        if (counts(budget, charge, HW_PERIOD_DAY, meter))
            return true;
    return false;
}

static hw_spending_key key_of(const hw_charge *charge, hw_meter meter)
{
    return (hw_spending_key){ charge->day, charge->caller, meter_names[meter] };
}

/* Adds the charge to `draft`, a copy that is kept only if no limit is exceeded. */
static void debit(const hw_budget *budget, const hw_charge *charge, hw_period period,
                  account *draft, hw_receipt *receipt)
{
    for (hw_meter meter = 0; meter < HW_METER_COUNT; meter++) {
        if (!counts(budget, charge, period, meter))
            continue;
        int64_t limit = budget->limits[period][meter];
        hw_spending *used = &draft->meters[meter];
        receipt->spent[period][meter] = used->spent;
        used->spent = MIN(used->spent + MIN(charge->amounts[meter], MAX_SPENT), MAX_SPENT);
        if (used->spent > limit) {
            receipt->exceeded |= hw_limit_of(period, meter) & ~charge->waived;
        } else if (used->spent * 5 >= limit * 4 && used->warned_limit != limit) {
            receipt->nearing |= hw_limit_of(period, meter);
            used->warned_limit = limit;
        }
    }
}

/* The transaction excludes all other writers from reading to writing, which makes this exact. */
static int debit_day(const hw_budget *budget, const hw_charge *charge, hw_receipt *receipt,
                     hw_error *err)
{
    HW_AUTO_TXN hw_txn txn = { 0 };
    account day = { 0 };
    int rc =
        hw_txn_begin(&txn, charge->store, charge->durable ? HW_TXN_DURABLE : HW_TXN_WRITE, err);
    for (hw_meter meter = 0; meter < HW_METER_COUNT && rc == 0; meter++)
        if (counts(budget, charge, HW_PERIOD_DAY, meter))
            rc = hw_spending_get(&txn, key_of(charge, meter), &day.meters[meter], err);
    if (rc < 0)
        return rc;

    debit(budget, charge, HW_PERIOD_DAY, &day, receipt);
    if (receipt->exceeded)
        return 0;
    rc = hw_spending_purge(&txn, charge->day - DAYS_KEPT, err);
    for (hw_meter meter = 0; meter < HW_METER_COUNT && rc == 0; meter++)
        if (counts(budget, charge, HW_PERIOD_DAY, meter))
            rc = hw_spending_put(&txn, key_of(charge, meter), day.meters[meter], err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_budget_reserve(hw_budget *budget, const hw_charge *charge, hw_receipt *out, hw_error *err)
{
    HW_LOCK(&budget->mutex);
    hw_receipt receipt = { 0 };
    account run = budget->run;
    debit(budget, charge, HW_PERIOD_RUN, &run, &receipt);
    int rc = needs_store(budget, charge) ? debit_day(budget, charge, &receipt, err) : 0;
    if (rc < 0)
        return hw_wrap(err, rc, "cannot count against the daily budget");
    if (receipt.exceeded)
        receipt.nearing = 0;
    else
        budget->run = run;
    *out = receipt;
    return 0;
}

static int credit_day(const hw_budget *budget, const hw_charge *charge, hw_error *err)
{
    /* Not durable: if this is lost, too little is left, and never too much. */
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, charge->store, HW_TXN_WRITE, err);
    for (hw_meter meter = 0; meter < HW_METER_COUNT && rc == 0; meter++)
        if (counts(budget, charge, HW_PERIOD_DAY, meter))
            rc = hw_spending_reduce(&txn, key_of(charge, meter), charge->amounts[meter], err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_budget_give_back(hw_budget *budget, const hw_charge *charge, hw_error *err)
{
    HW_LOCK(&budget->mutex);
    for (hw_meter meter = 0; meter < HW_METER_COUNT; meter++) {
        int64_t *spent = &budget->run.meters[meter].spent;
        *spent -= MIN(*spent, charge->amounts[meter]);
    }
    return needs_store(budget, charge) ? credit_day(budget, charge, err) : 0;
}

int64_t hw_budget_left(const hw_budget *budget, const hw_receipt *receipt, hw_meter meter)
{
    int64_t left = INT64_MAX;
    for (hw_period period = 0; period < HW_PERIOD_COUNT; period++)
        if (budget->limits[period][meter] != HW_NO_LIMIT)
            left = MIN(left, budget->limits[period][meter] - receipt->spent[period][meter]);
    return left;
}

hw_limits hw_budget_uphold(hw_budget *budget, hw_limits limits)
{
    HW_LOCK(&budget->mutex);
    budget->upheld |= limits;
    return budget->upheld;
}

hw_json *hw_budget_save(const hw_budget *budget)
{
    hw_json *saved = hw_json_new_object();
    hw_json_put_int(saved, "upheld", budget->upheld);
    for (hw_meter meter = 0; meter < HW_METER_COUNT; meter++) {
        hw_json *used = hw_json_put(saved, meter_names[meter], hw_json_new_object());
        hw_json_put_int(used, "spent", budget->run.meters[meter].spent);
        hw_json_put_int(used, "warned_limit", budget->run.meters[meter].warned_limit);
    }
    return saved;
}

void hw_budget_restore(hw_budget *budget, const hw_json *saved)
{
    budget->upheld = (hw_limits)hw_json_int(hw_json_get(saved, "upheld"), 0);
    for (hw_meter meter = 0; meter < HW_METER_COUNT; meter++) {
        const hw_json *used = hw_json_get(saved, meter_names[meter]);
        budget->run.meters[meter] = (hw_spending){
            hw_json_int(hw_json_get(used, "spent"), 0),
            hw_json_int(hw_json_get(used, "warned_limit"), 0),
        };
    }
}

static void add_amount(hw_buf *out, const char *before, hw_meter meter, int64_t amount)
{
    if (meter == HW_METER_COST)
        hw_buf_printf(out, "%s%s", before, hw_cost_text(amount).text);
    else
        hw_buf_printf(out, "%s%lld", before, (long long)amount);
}

void hw_budget_describe(const hw_budget *budget, const hw_charge *charge, const hw_receipt *receipt,
                        hw_limits limits, hw_buf *out)
{
    const char *separator = "";
    for (unsigned i = 0; i < HW_PERIOD_COUNT * HW_METER_COUNT; i++) {
        hw_period period = i / HW_METER_COUNT;
        hw_meter meter = i % HW_METER_COUNT;
        if (!(limits & hw_limit_of(period, meter)))
            continue;
        int64_t asked = charge->amounts[meter];
        hw_buf_printf(out, "%sbudget.max_%s_per_%s", separator, meter_names[meter],
                      period == HW_PERIOD_RUN ? "run" : "day");
        add_amount(out, " is ", meter, budget->limits[period][meter]);
        add_amount(out, ", with ", meter,
                   receipt->spent[period][meter] + (receipt->exceeded ? 0 : asked));
        hw_buf_add_text(out, " used");
        if (receipt->exceeded)
            add_amount(out, " and a request for ", meter, asked);
        separator = "; ";
    }
}
