#include "gate/stages/anomalies.h"

#include <inttypes.h>
#include <string.h>

/* How the latest call relates to the one a given number of calls before it. */
typedef struct repeat {
    uint64_t fingerprint; /* of the call that the next one is compared with */
    int64_t matches;      /* the latest calls in a row that repeated theirs */
} repeat;

struct hw_anomalies {
    const hw_health_config *config;

    uint64_t last_call;
    int64_t identical; /* calls in a row */

    repeat *repeats; /* by distance, from 1 to `longest` */
    int64_t longest; /* sequence that can repeat often enough within the window */
    int64_t calls;

    int64_t empty; /* results in a row */

    bool *failed; /* a ring of the latest results */
    int64_t results, errors;
};

int hw_anomalies_new(const hw_health_config *config, hw_anomalies **out, hw_error *err)
{
    HW_AUTO(hw_anomalies) *anomalies = calloc(1, sizeof *anomalies);
    if (!anomalies)
        return hw_fail_memory(err);
    anomalies->config = config;
    anomalies->longest = config->loop_window / config->loop_min_repeats;
    anomalies->repeats = calloc((size_t)anomalies->longest + 1, sizeof *anomalies->repeats);
    anomalies->failed = calloc((size_t)config->error_window, sizeof *anomalies->failed);
    if (!anomalies->repeats || !anomalies->failed)
        return hw_fail_memory(err);
    *out = HW_TAKE(anomalies);
    return 0;
}

void hw_anomalies_free(hw_anomalies *anomalies)
{
    if (!anomalies)
        return;
    free(anomalies->repeats);
    free(anomalies->failed);
    free(anomalies);
}

void hw_anomalies_note_call(hw_anomalies *anomalies, uint64_t fingerprint)
{
    anomalies->identical = fingerprint == anomalies->last_call ? anomalies->identical + 1 : 1;
    anomalies->last_call = fingerprint;

    for (int64_t distance = anomalies->longest; distance > 0; distance--) {
        repeat *e = &anomalies->repeats[distance];
        e->matches =
            distance <= anomalies->calls && e->fingerprint == fingerprint ? e->matches + 1 : 0;
        e->fingerprint = distance > 1 ? e[-1].fingerprint : fingerprint;
    }
    anomalies->calls++;
}

void hw_anomalies_note_result(hw_anomalies *anomalies, hw_result_kind kind)
{
    anomalies->empty = kind == HW_RESULT_EMPTY ? anomalies->empty + 1 : 0;

    bool *slot = &anomalies->failed[anomalies->results++ % anomalies->config->error_window];
    anomalies->errors += (kind == HW_RESULT_ERROR) - *slot;
    *slot = kind == HW_RESULT_ERROR;
}

static bool is_stuck(const hw_anomalies *anomalies, hw_error *why)
{
    if (anomalies->identical < anomalies->config->stuck_threshold)
        return false;
    return hw_fail(why, true,
                   "the program made the same call %" PRId64
                   " times in a row; health.stuck_threshold raises that",
                   anomalies->identical);
}

static bool is_looping(const hw_anomalies *anomalies, hw_error *why)
{
    for (int64_t length = 2; length <= anomalies->longest; length++) {
        int64_t repeats = 1 + anomalies->repeats[length].matches / length;
        bool all_alike = anomalies->repeats[1].matches >= length - 1; /* which is being stuck */
        if (repeats >= anomalies->config->loop_min_repeats && !all_alike)
            return hw_fail(why, true,
                           "the program made the same sequence of %" PRId64 " calls %" PRId64
                           " times in a row; health.loop_min_repeats raises that",
                           length, repeats);
    }
    return false;
}

static bool is_finding_nothing(const hw_anomalies *anomalies, hw_error *why)
{
    if (anomalies->empty < anomalies->config->empty_threshold)
        return false;
    return hw_fail(why, true,
                   "%" PRId64
                   " reads in a row returned nothing; health.empty_threshold raises that",
                   anomalies->empty);
}

static bool is_failing(const hw_anomalies *anomalies, hw_error *why)
{
    int64_t window = anomalies->config->error_window;
    if (anomalies->results < window ||
        anomalies->errors * 1000 < anomalies->config->error_rate_milli * window)
        return false;
    return hw_fail(why, true,
                   "%" PRId64 " of the last %" PRId64
                   " calls failed; health.error_rate raises that",
                   anomalies->errors, window);
}

static const struct detector {
    const char *name;
    bool (*shows)(const hw_anomalies *anomalies, hw_error *why);
} detectors[HW_ANOMALY_COUNT] = {
    [HW_ANOMALY_STUCK] = { "stuck", is_stuck },
    [HW_ANOMALY_LOOP] = { "loop", is_looping },
    [HW_ANOMALY_EMPTY] = { "empty", is_finding_nothing },
    [HW_ANOMALY_ERRORS] = { "error_rate", is_failing },
};

bool hw_anomalies_show(const hw_anomalies *anomalies, hw_anomaly anomaly, hw_error *why)
{
    return detectors[anomaly].shows(anomalies, why);
}

const char *hw_anomaly_name(hw_anomaly anomaly)
{
    return detectors[anomaly].name;
}

void hw_anomalies_reset(hw_anomalies *anomalies, hw_anomaly anomaly)
{
    switch (anomaly) {
    case HW_ANOMALY_STUCK:
        anomalies->identical = 0;
        break;
    case HW_ANOMALY_LOOP:
        anomalies->calls = 0;
        memset(anomalies->repeats, 0,
               ((size_t)anomalies->longest + 1) * sizeof *anomalies->repeats);
        break;
    case HW_ANOMALY_EMPTY:
        anomalies->empty = 0;
        break;
    default:
        anomalies->results = anomalies->errors = 0;
        memset(anomalies->failed, 0,
               (size_t)anomalies->config->error_window * sizeof *anomalies->failed);
    }
}
