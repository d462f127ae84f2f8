/* Finds anomalies in a run's calls and results. Pure: no clock, lock or I/O. */
#pragma once

#include "config/config.h"

typedef enum hw_anomaly {
    HW_ANOMALY_STUCK,
    HW_ANOMALY_LOOP,
    HW_ANOMALY_EMPTY,
    HW_ANOMALY_ERRORS,
    HW_ANOMALY_COUNT,
} hw_anomaly;

typedef enum hw_result_kind {
    HW_RESULT_USEFUL,
    HW_RESULT_EMPTY,
    HW_RESULT_ERROR,
} hw_result_kind;

typedef struct hw_anomalies hw_anomalies;

/* `config` must outlive it. */
int hw_anomalies_new(const hw_health_config *config, hw_anomalies **out, hw_error *err);
void hw_anomalies_free(hw_anomalies *anomalies);
HW_DEFINE_CLEANUP(hw_anomalies, hw_anomalies_free)

/* Identical calls have the same fingerprint. */
void hw_anomalies_note_call(hw_anomalies *anomalies, uint64_t fingerprint);
void hw_anomalies_note_result(hw_anomalies *anomalies, hw_result_kind kind);

/* True for as long as the anomaly lasts. `why`, which may be NULL, then describes it. */
bool hw_anomalies_show(const hw_anomalies *anomalies, hw_anomaly anomaly, hw_error *why);
/* Makes one detector forget all that it has seen. */
void hw_anomalies_reset(hw_anomalies *anomalies, hw_anomaly anomaly);

const char *hw_anomaly_name(hw_anomaly anomaly);
