/*
 * The folder of responses. The guest cannot remove them, and their memory is the host's, so each
 * goes when the guest acknowledges it, or when it is old and the room is needed. Thread-safe.
 */
#pragma once

#include <sys/queue.h>

#include "base/buf.h"
#include "base/cleanup.h"

/* A thousand unlinked files of this size may stay pinned, and are not worth emptying. */
#define HW_HARMLESS_FILE_SIZE 4096

typedef struct hw_responses {
    int folder_fd;
    size_t budget;
    pthread_mutex_t mutex;
    pthread_cond_t freed;
    TAILQ_HEAD(hw_response_list, hw_response) unread;
    size_t used;
    bool hurried;
} hw_responses;

/* Takes the descriptor. */
void hw_responses_init(hw_responses *responses, int folder_fd, size_t budget);
void hw_responses_clear(hw_responses *responses);

/* `id` must be a safe file name. */
int hw_responses_write(hw_responses *responses, const char *id, const hw_buf *body, hw_error *err);
bool hw_responses_drop(hw_responses *responses, const char *id);
/* While hurried, a writer drops unread responses at once instead of waiting for the guest. */
void hw_responses_hurry(hw_responses *responses, bool hurried);
