/* What the backends share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "config/config.h"

/* ---- Which process a container belongs to, and whether that process still lives ---- */

#define HW_OWNER_LABEL "hatchway.owner"
#define HW_DEADLINE_LABEL "hatchway.deadline"
#define HW_UPTIME_DEADLINE_LABEL "hatchway.uptime-deadline"

/* "host:boot id:pid namespace:pid:start time" */
typedef struct hw_owner {
    char text[256];
} hw_owner;

typedef enum hw_owner_state {
    HW_OWNER_ALIVE,
    HW_OWNER_DEAD,
    HW_OWNER_REBOOTED, /* an earlier boot of this host, or a clone of it that is running now */
    HW_OWNER_FOREIGN,  /* beyond what this process can see */
} hw_owner_state;

int hw_owner_self(hw_owner *out, hw_error *err);
hw_owner_state hw_owner_judge(const hw_owner *self, const char *label);

/* Names the owner of a container that is created now, and says when anyone may remove it. */
void hw_owner_put_labels(const hw_owner *self, int64_t lifetime_ms, hw_json *labels);
/* Whether that time has come. Without such a label it never does. */
bool hw_owner_deadline_has_passed(const hw_owner *self, const hw_json *labels);

/* ---- The account of one sweep for abandoned containers ---- */

/* Start from { 0 }. */
typedef struct hw_sweep_count {
    int64_t removed;
    int rc; /* the first failure */
    hw_error why;
    bool over; /* no more should be tried */
} hw_sweep_count;

/*
 * Notes how one removal went. One that is refused must not shield the others, but an engine that
 * hangs must not be waited for once for each.
 */
void hw_sweep_count_add(hw_sweep_count *count, int rc, const hw_error *why);
/* Adds to `removed`, and gives the first failure. */
int hw_sweep_count_report(const hw_sweep_count *count, int64_t *removed, hw_error *err);

/* ---- The variables that a guest starts with, beyond its image's ---- */

/* A list of "NAME=value". */
hw_json *hw_guest_environment(const hw_sandbox_config *config);
