#include "gate/health_vitals.h"

#include <inttypes.h>
#include <string.h>

/* How the latest call relates to the one a given number of calls before it. */
typedef struct echo {
    uint64_t fingerprint; /* of the call that the next one is compared with */
    int64_t matches;      /* the latest calls in a row that repeated theirs */
} echo;

struct hw_vitals {
    const hw_health_config *config;

    uint64_t last_call;
    int64_t identical; /* calls in a row */

    echo *echoes;    /* by distance, from 1 to `longest` */
    int64_t longest; /* sequence that can repeat often enough within the window */
    int64_t calls;

    int64_t empty; /* results in a row */

    bool *failed; /* a ring of the latest results */
    int64_t results, errors;
};

int hw_vitals_new(const hw_health_config *config, hw_vitals **out, hw_error *err)
{
    HW_AUTO(hw_vitals) *vitals = calloc(1, sizeof *vitals);
    if (!vitals)
        return hw_fail_memory(err);
    vitals->config = config;
    vitals->longest = config->loop_window / config->loop_min_repeats;
    vitals->echoes = calloc((size_t)vitals->longest + 1, sizeof *vitals->echoes);
    vitals->failed = calloc((size_t)config->error_window, sizeof *vitals->failed);
    if (!vitals->echoes || !vitals->failed)
        return hw_fail_memory(err);
    *out = HW_TAKE(vitals);
    return 0;
}

void hw_vitals_free(hw_vitals *vitals)
{
    if (!vitals)
        return;
    free(vitals->echoes);
    free(vitals->failed);
    free(vitals);
}

void hw_vitals_note_call(hw_vitals *vitals, uint64_t fingerprint)
{
    vitals->identical = fingerprint == vitals->last_call ? vitals->identical + 1 : 1;
    vitals->last_call = fingerprint;

    for (int64_t distance = vitals->longest; distance > 0; distance--) {
        echo *e = &vitals->echoes[distance];
        e->matches =
            distance <= vitals->calls && e->fingerprint == fingerprint ? e->matches + 1 : 0;
        e->fingerprint = distance > 1 ? e[-1].fingerprint : fingerprint;
    }
    vitals->calls++;
}

void hw_vitals_note_result(hw_vitals *vitals, hw_result_kind kind)
{
    vitals->empty = kind == HW_RESULT_EMPTY ? vitals->empty + 1 : 0;

    bool *slot = &vitals->failed[vitals->results++ % vitals->config->error_window];
    vitals->errors += (kind == HW_RESULT_ERROR) - *slot;
    *slot = kind == HW_RESULT_ERROR;
}

static bool is_stuck(const hw_vitals *vitals, hw_error *why)
{
    if (vitals->identical < vitals->config->stuck_threshold)
        return false;
    return hw_fail(why, true,
                   "the program made the same call %" PRId64
                   " times in a row; health.stuck_threshold raises that",
                   vitals->identical);
}

static bool is_looping(const hw_vitals *vitals, hw_error *why)
{
    for (int64_t length = 2; length <= vitals->longest; length++) {
        int64_t repeats = 1 + vitals->echoes[length].matches / length;
        bool all_alike = vitals->echoes[1].matches >= length - 1; /* which is being stuck */
        if (repeats >= vitals->config->loop_min_repeats && !all_alike)
            return hw_fail(why, true,
                           "the program made the same sequence of %" PRId64 " calls %" PRId64
                           " times in a row; health.loop_min_repeats raises that",
                           length, repeats);
    }
    return false;
}

static bool is_finding_nothing(const hw_vitals *vitals, hw_error *why)
{
    if (vitals->empty < vitals->config->empty_threshold)
        return false;
    return hw_fail(why, true,
                   "%" PRId64
                   " reads in a row returned nothing; health.empty_threshold raises that",
                   vitals->empty);
}

static bool is_failing(const hw_vitals *vitals, hw_error *why)
{
    int64_t window = vitals->config->error_window;
    if (vitals->results < window ||
        vitals->errors * 1000 < vitals->config->error_rate_milli * window)
        return false;
    return hw_fail(why, true,
                   "%" PRId64 " of the last %" PRId64
                   " calls failed; health.error_rate raises that",
                   vitals->errors, window);
}

static const struct detector {
    const char *name;
    bool (*shows)(const hw_vitals *vitals, hw_error *why);
} detectors[HW_ANOMALY_COUNT] = {
    [HW_ANOMALY_STUCK] = { "stuck", is_stuck },
    [HW_ANOMALY_LOOP] = { "loop", is_looping },
    [HW_ANOMALY_EMPTY] = { "empty", is_finding_nothing },
    [HW_ANOMALY_ERRORS] = { "error_rate", is_failing },
};

bool hw_vitals_show(const hw_vitals *vitals, hw_anomaly anomaly, hw_error *why)
{
    return detectors[anomaly].shows(vitals, why);
}

const char *hw_anomaly_name(hw_anomaly anomaly)
{
    return detectors[anomaly].name;
}

void hw_vitals_reset(hw_vitals *vitals, hw_anomaly anomaly)
{
    switch (anomaly) {
    case HW_ANOMALY_STUCK:
        vitals->identical = 0;
        break;
    case HW_ANOMALY_LOOP:
        vitals->calls = 0;
        memset(vitals->echoes, 0, ((size_t)vitals->longest + 1) * sizeof *vitals->echoes);
        break;
    case HW_ANOMALY_EMPTY:
        vitals->empty = 0;
        break;
    default:
        vitals->results = vitals->errors = 0;
        memset(vitals->failed, 0, (size_t)vitals->config->error_window * sizeof *vitals->failed);
    }
}
