/* Reserving and giving back, against a real store. */
#include <sys/wait.h>

#include "config/fixture.h"
#include "config/units.h"
#include "gate/budget/budget.h"
#include "store/query.h"

#define TODAY 20000
#define RUN(meter) hw_limit_of(HW_PERIOD_RUN, HW_METER_##meter)
#define DAY(meter) hw_limit_of(HW_PERIOD_DAY, HW_METER_##meter)

/* One run, with a connection of its own to the named state folder. */
typedef struct spender {
    hw_config *config;
    hw_store *store;
    hw_budget *budget;
    hw_charge charge; /* of one tool call, until a test changes it */
} spender;

static void spender_clear(spender *s)
{
    hw_budget_free(s->budget);
    hw_store_free(s->store);
    hw_config_free(s->config);
}
#define AUTO_SPENDER __attribute__((cleanup(spender_clear))) spender

static spender start(const char *state_dir, const char *limits)
{
    HW_AUTO_FREE char *yaml = hw_format("budget: {%s}", limits);
    spender s = { .config = load_config(yaml) };
    assert_ok(hw_store_new(state_dir, &s.store, &err));
    assert_ok(hw_budget_new(&s.config->budget, &s.budget, &err));
    s.charge = (hw_charge){ .store = s.store, .caller = "ann", .day = TODAY };
    s.charge.amounts[HW_METER_TOOL_CALLS] = 1;
    return s;
}

static hw_receipt reserve(spender *s)
{
    hw_receipt receipt = { 0 };
    assert_ok(hw_budget_reserve(s->budget, &s->charge, &receipt, &err));
    return receipt;
}

static int reserve_all(spender *s)
{
    int granted = 0;
    while (granted < 100 && !reserve(s).exceeded)
        granted++;
    return granted;
}

static void assert_described(spender *s, hw_receipt receipt, const char *want)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_budget_describe(s->budget, &s->charge, &receipt, receipt.exceeded | receipt.nearing, &text);
    if (*want)
        assert_contains(hw_buf_text(&text), want);
    else
        assert_int_equal(text.size, 0);
}

static const struct day_case {
    const char *name;
    int64_t wall_ms, hour, want;
} days[] = {
    { "just before midnight", 10 * HW_DAY_MS - 1, 0, 9 },
    { "midnight", 10 * HW_DAY_MS, 0, 10 },
    { "midnight is nothing to a later hour", 10 * HW_DAY_MS, 6, 9 },
    { "just before the hour", 10 * HW_DAY_MS + 6 * HW_HOUR_MS - 1, 6, 9 },
    { "the hour", 10 * HW_DAY_MS + 6 * HW_HOUR_MS, 6, 10 },
    { "the last hour", 11 * HW_DAY_MS - HW_HOUR_MS, 23, 10 },
    { "a clock that was never set", 0, 6, -1 },
};

static void test_day(void **state)
{
    const struct day_case *c = *state;
    assert_int_equal(hw_budget_day(c->wall_ms, c->hour), c->want);
}

/* A row's name is the setting. */
static const struct meter_case {
    const char *name;
    hw_period period;
    hw_meter meter;
} meters[] = {
    { "max_tool_calls_per_run", HW_PERIOD_RUN, HW_METER_TOOL_CALLS },
    { "max_irreversible_per_run", HW_PERIOD_RUN, HW_METER_IRREVERSIBLE },
    { "max_cost_per_run", HW_PERIOD_RUN, HW_METER_COST },
    { "max_llm_turns_per_run", HW_PERIOD_RUN, HW_METER_LLM_TURNS },
    { "max_tokens_per_run", HW_PERIOD_RUN, HW_METER_TOKENS },
    { "max_tool_calls_per_day", HW_PERIOD_DAY, HW_METER_TOOL_CALLS },
    { "max_irreversible_per_day", HW_PERIOD_DAY, HW_METER_IRREVERSIBLE },
    { "max_cost_per_day", HW_PERIOD_DAY, HW_METER_COST },
    { "max_llm_turns_per_day", HW_PERIOD_DAY, HW_METER_LLM_TURNS },
    { "max_tokens_per_day", HW_PERIOD_DAY, HW_METER_TOKENS },
    { "max_runs_per_day", HW_PERIOD_DAY, HW_METER_RUNS },
};

static void test_meter(void **state)
{
    const struct meter_case *c = *state;
    HW_AUTO_FREE char *limit = hw_format("%s: 6", c->name);
    AUTO_SPENDER s = start(c->name, limit);
    s.charge.amounts[c->meter] = c->meter == HW_METER_COST ? 2000000 : 2;
    assert_int_equal(reserve_all(&s), 3);
    assert_int_equal(reserve(&s).exceeded, hw_limit_of(c->period, c->meter));
    HW_AUTO_FREE char *want = hw_format("budget.%s…6…6…2", c->name);
    assert_described(&s, reserve(&s), want);
    assert_ok(hw_budget_give_back(s.budget, &s.charge, &err));
    assert_int_equal(reserve_all(&s), 1);

    AUTO_SPENDER next = start(c->name, limit);
    next.charge.amounts[c->meter] = s.charge.amounts[c->meter];
    assert_int_equal(reserve_all(&next), c->period == HW_PERIOD_RUN ? 3 : 0);
    assert_int_equal(access(c->name, F_OK) == 0, c->period == HW_PERIOD_DAY);
}

static void test_all_meters_or_none(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("atomic", "max_llm_turns_per_run: 2, max_llm_turns_per_day: 2, "
                                     "max_tokens_per_day: 100, max_cost_per_run: 0");
    s.charge.amounts[HW_METER_LLM_TURNS] = 1;
    s.charge.amounts[HW_METER_TOKENS] = 101;
    assert_int_equal(reserve(&s).exceeded, DAY(TOKENS));
    s.charge.amounts[HW_METER_TOKENS] = 50;
    s.charge.amounts[HW_METER_COST] = 1;
    assert_int_equal(reserve(&s).exceeded, RUN(COST));
    s.charge.amounts[HW_METER_COST] = 0;
    assert_int_equal(reserve_all(&s), 2);
    assert_int_equal(reserve(&s).exceeded, RUN(LLM_TURNS) | DAY(LLM_TURNS) | DAY(TOKENS));
}

static void test_each_caller_and_day_is_apart(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("apart", "max_tool_calls_per_day: 2");
    hw_charge first = s.charge;
    assert_int_equal(reserve_all(&s), 2);
    s.charge.caller = "bob";
    assert_int_equal(reserve_all(&s), 2);
    s.charge = first;
    s.charge.day++;
    assert_int_equal(reserve_all(&s), 2);

    assert_ok(hw_budget_give_back(s.budget, &first, &err));
    assert_int_equal(reserve_all(&s), 0);
    s.charge = first;
    assert_int_equal(reserve_all(&s), 1);
}

static void test_old_days_are_purged(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("purge", "max_tool_calls_per_day: 1");
    for (int day = 0; day < 30; day++, s.charge.day++)
        assert_int_equal(reserve_all(&s), 1);
    HW_AUTO_TXN hw_txn txn = { 0 };
    HW_AUTO(hw_json) *rows = NULL;
    assert_ok(hw_txn_begin(&txn, s.store, HW_TXN_READ, &err));
    assert_ok(hw_txn_query(&txn, "SELECT day FROM spending", NULL, &rows, &err));
    assert_int_equal(hw_json_count(rows), 8);
}

static void test_waiver_is_counted_and_covers_no_other_limit(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("waiver", "max_tool_calls_per_run: 0, max_tool_calls_per_day: 2");
    s.charge.waived = RUN(TOOL_CALLS);
    assert_int_equal(reserve_all(&s), 2);
    s.charge.waived = 0;
    assert_described(&s, reserve(&s),
                     "budget.max_tool_calls_per_run…0…2…1…"
                     "budget.max_tool_calls_per_day…2…2…1");
}

static void test_huge_amounts_do_not_overflow(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("huge", "max_tokens_per_run: 1, max_tokens_per_day: 1");
    s.charge.amounts[HW_METER_TOKENS] = INT64_MAX;
    s.charge.waived = RUN(TOKENS) | DAY(TOKENS);
    assert_int_equal(reserve_all(&s), 100);
    s.charge.waived = 0;
    assert_int_equal(reserve(&s).exceeded, RUN(TOKENS) | DAY(TOKENS));
}

static void test_one_warning(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("warning", "max_tool_calls_per_run: 5, max_tool_calls_per_day: 5");
    for (int i = 0; i < 3; i++)
        assert_int_equal(reserve(&s).nearing, 0);
    assert_int_equal(reserve(&s).nearing, RUN(TOOL_CALLS) | DAY(TOOL_CALLS));
    assert_ok(hw_budget_give_back(s.budget, &s.charge, &err));
    assert_int_equal(reserve(&s).nearing, 0);

    AUTO_SPENDER next = start("warning", "max_tool_calls_per_day: 5");
    assert_int_equal(reserve(&next).nearing, 0);
    AUTO_SPENDER raised = start("warning", "max_tool_calls_per_day: 7");
    assert_described(&raised, reserve(&raised), "budget.max_tool_calls_per_day is 7, with 6 used");
}

static void test_failing_store_reserves_nothing(void **state)
{
    (void)state;
    write_text("blocked", "a file, where the folder should be");
    AUTO_SPENDER s = start("blocked", "max_tool_calls_per_run: 1, max_tool_calls_per_day: 9");
    hw_error why = { "" };
    assert_true(hw_budget_reserve(s.budget, &s.charge, &(hw_receipt){ 0 }, &why) < 0);
    assert_contains(why.message, "daily budget");
    assert_int_equal(remove("blocked"), 0);
    assert_int_equal(reserve_all(&s), 1);
}

/* Exits with the number of calls that it was granted, or 100. */
static void race(spender *s, int start_fd)
{
    int granted = read(start_fd, &(char){ 0 }, 1) == 0 ? 0 : 100;
    for (int i = 0; i < 10; i++) {
        hw_receipt receipt;
        if (hw_budget_reserve(s->budget, &s->charge, &receipt, NULL) < 0)
            _exit(100);
        granted += !receipt.exceeded;
    }
    _exit(granted);
}

static void test_processes_race_for_the_last_calls(void **state)
{
    (void)state;
    AUTO_SPENDER s = start("race", "max_tool_calls_per_day: 10");
    int starter[2];
    assert_int_equal(pipe(starter), 0);
    for (int i = 0; i < 8; i++) {
        if (fork() != 0)
            continue;
        hw_fd_close(&starter[1]);
        race(&s, starter[0]);
    }
    hw_fd_close(&starter[0]);
    hw_fd_close(&starter[1]);

    int granted = 0;
    for (int i = 0, status = 0; i < 8; i++) {
        assert_true(wait(&status) > 0 && WIFEXITED(status));
        granted += WEXITSTATUS(status);
    }
    assert_int_equal(granted, 10);
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_meters_or_none),
        cmocka_unit_test(test_each_caller_and_day_is_apart),
        cmocka_unit_test(test_old_days_are_purged),
        cmocka_unit_test(test_waiver_is_counted_and_covers_no_other_limit),
        cmocka_unit_test(test_huge_amounts_do_not_overflow),
        cmocka_unit_test(test_one_warning),
        cmocka_unit_test(test_failing_store_reserves_nothing),
        cmocka_unit_test(test_processes_race_for_the_last_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) | RUN_TABLE(test_day, days) |
           RUN_TABLE(test_meter, meters);
}

int main(void)
{
    return in_scratch_folder(run);
}
