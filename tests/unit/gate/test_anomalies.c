/* Which calls and results are anomalies, and from when on. */
#include "gate/stages/anomalies.h"
#include "unit.h"

static const hw_health_config defaults = {
    .stuck_threshold = 3,
    .loop_window = 20,
    .loop_min_repeats = 3,
    .empty_threshold = 5,
    .error_window = 10,
    .error_rate_milli = 500,
};

/*
 * In `steps`, a letter is a call, and '+', '0' and '!' are a useful, an empty and a failed result;
 * '/' resets every detector that shows. `want` has what shows after each step: Stuck, Loop, Empty,
 * error Rate or nothing.
 */
static const struct trace_case {
    const char *name;
    const char *steps;
    const char *want;
} traces[] = {
    /* clang-format off */
    { "different calls",
      "abcdefghijklmnopqrstuvwxyz",
      ".........................." },
    { "one repeated call among different ones",
      "xaxbxcxdxexfxgxhxixjxkxl",
      "........................" },
    { "each call twice",
      "aabbccddeeff",
      "............" },
    { "stuck, which is no loop, until another call",
      "aaaaaaaaaab",
      "..SSSSSSSS." },
    { "a loop of two, until another call",
      "abababac",
      ".....LL." },
    { "a loop after other calls",
      "xyzabcabcabc",
      "...........L" },
    { "a loop with identical neighbours",
      "aabaabaab",
      "........L" },
    { "an interrupted loop",
      "ababxababx",
      ".........." },
    { "the longest loop that fits the window",
      "abcdefabcdefabcdef",
      ".................L" },
    { "a loop that does not fit",
      "abcdefgabcdefgabcdefgabcdefg",
      "............................" },
    { "empty results, until a useful one",
      "000000+0000",
      "....EE....." },
    { "an error ends a run of empty results",
      "0000!0000",
      "........." },
    { "errors count only over a full window",
      "!!!!!!!!!!",
      ".........R" },
    { "errors leave the window",
      "!!!!!++++++",
      ".........R." },
    { "errors below the rate",
      "!++!++!++!++!++!++",
      ".................." },
    { "stuck starts afresh",
      "aaa/aaa/aaa",
      "..S...S...S" },
    { "a loop starts afresh",
      "ababab/ababab",
      ".....L......L" },
    { "empty results start afresh",
      "00000/00000",
      "....E.....E" },
    { "the error window starts afresh",
      "!!!!!!!!!!/!!!!++++++!!!!!",
      ".........R...............R" },
    { "a reset leaves the other detectors",
      "0000aaa/0",
      "......S.E" },
    /* clang-format on */
};

static void take_step(hw_anomalies *anomalies, char step)
{
    static const char results[] = { [HW_RESULT_USEFUL] = '+', '0', '!', '\0' };
    if (strchr(results, step))
        hw_anomalies_note_result(anomalies, (hw_result_kind)(strchr(results, step) - results));
    else if (step != '/')
        hw_anomalies_note_call(anomalies, (uint64_t)(step - 'a')); /* zero is a fingerprint too */
    for (hw_anomaly anomaly = 0; step == '/' && anomaly < HW_ANOMALY_COUNT; anomaly++)
        if (hw_anomalies_show(anomalies, anomaly, NULL))
            hw_anomalies_reset(anomalies, anomaly);
}

static void assert_trace(const hw_health_config *config, const char *steps, const char *want)
{
    HW_AUTO(hw_anomalies) *anomalies = NULL;
    assert_int_equal(hw_anomalies_new(config, &anomalies, NULL), 0);
    HW_AUTO_BUF hw_buf shown = { 0 };
    for (; *steps; steps++) {
        take_step(anomalies, *steps);
        size_t before = shown.size;
        for (hw_anomaly anomaly = 0; anomaly < HW_ANOMALY_COUNT; anomaly++)
            if (hw_anomalies_show(anomalies, anomaly, NULL))
                hw_buf_add_char(&shown, "SLER"[anomaly]);
        if (shown.size == before)
            hw_buf_add_char(&shown, '.');
    }
    assert_string_equal(hw_buf_text(&shown), want);
}

static void test_trace(void **state)
{
    const struct trace_case *c = *state;
    assert_trace(&defaults, c->steps, c->want);
}

static void test_smallest_settings(void **state)
{
    (void)state;
    hw_health_config config = { HW_REACTION_LOG, 2, 4, 2, 1, 1, 1000 };
    assert_trace(&config, "ababb", "...LS");
    assert_trace(&config, "0+!+", "E.R.");
}

static void test_no_loop_fits_the_window(void **state)
{
    (void)state;
    hw_health_config config = defaults;
    config.loop_min_repeats = 1000;
    assert_trace(&config, "ababababab", "..........");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_smallest_settings),
        cmocka_unit_test(test_no_loop_fits_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) | RUN_TABLE(test_trace, traces);
}
