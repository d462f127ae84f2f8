/*
 * One allowance for the memory that programs, tools and clients can make this process hold. Whoever
 * is about to hold something large first takes a share of it. Thread-safe; a share is one thread's.
 *
 * For each use, one share at a time may stand outside the allowance. So something that is larger
 * than all of it can still be served, and those who wait while they hold cannot deadlock.
 */
#pragma once

#include <stddef.h>

#include "base/json/json.h"
#include "base/os/deadline.h"

typedef enum hw_memory_use {
    HW_MEMORY_REQUEST,    /* of a program, until it is answered */
    HW_MEMORY_REVIEW,     /* the same, while it waits for a person */
    HW_MEMORY_RESULT,     /* of a tool, until it is passed on */
    HW_MEMORY_OUTPUT,     /* of a program, until its run ends */
    HW_MEMORY_FILES,      /* likewise */
    HW_MEMORY_UPLOAD,     /* of a client */
    HW_MEMORY_SUBMISSION, /* what is kept of that until its run ends */
    HW_MEMORY_DOWNLOAD,   /* for a client */
    HW_MEMORY_PLAN,       /* while it is made or applied */
    HW_MEMORY_TREE,       /* of a value that is otherwise text, while it is looked into */
    HW_MEMORY_USE_COUNT,
} hw_memory_use;

/* On its way to a program, a tool's result is held up to this many times. */
#define HW_RESULT_COPIES 3

/* Start from { .use = ... }. Each function takes NULL for a share, and then counts nothing. */
typedef struct hw_share {
    hw_memory_use use;
    size_t bytes;
    bool is_outside;
} hw_share;

/* What covers one call. */
typedef struct hw_call_shares {
    hw_share *request;
    hw_share *result;
} hw_call_shares;

/*
 * Grows a share to `bytes`, and waits for room. -ETIMEDOUT, -ECANCELED, or -ENOMEM for more than
 * the process could survive.
 */
int hw_share_await(hw_share *share, size_t bytes, hw_deadline deadline, hw_error *err);
/* The same if the allowance itself has room now. */
bool hw_share_try(hw_share *share, size_t bytes);
/*
 * Before a wait for a reviewer, so that other requests need not wait as long for their turn outside
 * the allowance. False if there is no room for that.
 */
bool hw_share_keep_for_review(hw_share *share);
void hw_share_release(hw_share *share);
#define HW_AUTO_SHARE __attribute__((cleanup(hw_share_release)))
/* Releases `to`, which then has what `from` had. */
void hw_share_move(hw_share *to, hw_share *from);

/*
 * As hw_json_parse() with no limit on the number of values, once `share`, which starts from { 0 },
 * covers `trees` such trees. Whoever holds that share must not wait for another.
 */
int hw_share_parse_json(const char *text, size_t size, size_t trees, hw_share *share, hw_json **out,
                        hw_error *err);

/* Until this is called, it is a quarter of the memory of the machine, or of our cgroup. */
void hw_allowance_set(size_t bytes);
