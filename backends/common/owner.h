/* Which process a container belongs to, and whether that process still lives. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define HW_OWNER_LABEL "hatchway.owner"
#define HW_DEADLINE_LABEL "hatchway.deadline"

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

/* Since the epoch: when anyone may remove a container that is created now. */
int64_t hw_owner_deadline_s(int64_t lifetime_ms);
/* `label` is such a time as text. One that is no time has not passed. */
bool hw_owner_deadline_has_passed(const char *label);
