/*
 * What a run has been exposed to, for `flow`: its labels, which only grow, and the values that
 * results have put into sets. Thread-safe.
 */
#pragma once

#include "base/json/json.h"

typedef struct hw_exposure hw_exposure;

int hw_exposure_new(hw_exposure **out, hw_error *err);
void hw_exposure_free(hw_exposure *exposure);

hw_json *hw_exposure_save(hw_exposure *exposure);
int hw_exposure_restore(hw_exposure *exposure, const hw_json *saved, hw_error *err);

/* `cause` completes "the run ...". Returns 1 if the label is new, 0, or -ENOMEM. */
int hw_exposure_label(hw_exposure *exposure, const char *label, const char *cause);
/* Whether it has the label. `cause` then gets what first set it. */
bool hw_exposure_has(hw_exposure *exposure, const char *label, hw_error *cause);
/* By label, its cause. */
hw_json *hw_exposure_labels(hw_exposure *exposure);
/* The labels alone, sorted. */
hw_json *hw_exposure_list(hw_exposure *exposure);

/* Notes that a program runs without `flow`, so that nobody knows what it reads. */
void hw_exposure_lose_track(hw_exposure *exposure);
bool hw_exposure_has_lost_track(hw_exposure *exposure);

/* `source` is a set's {tool, values}. Past a limit, values are left out. */
void hw_exposure_collect(hw_exposure *exposure, const hw_json *source, const hw_json *result);
bool hw_exposure_holds(hw_exposure *exposure, const hw_json *source, const char *value);
