#include "sandbox/transport/responses.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/allowance.h"
#include "base/os/file.h"

/* How long a response is safe from being dropped unread. */
#define PATIENCE_MS 10000
/* What even the smallest file costs. */
#define FILE_OVERHEAD 8192
#define FEW_BYTES ((size_t)1 << 20)

typedef struct hw_response {
    TAILQ_ENTRY(hw_response) link;
    size_t cost;
    hw_share share; /* the folder is in memory, and its pages count as ours */
    hw_deadline safe_until;
    char id[];
} hw_response;

void hw_responses_init(hw_responses *responses, int folder_fd, size_t budget)
{
    *responses = (hw_responses){
        .folder_fd = folder_fd,
        .budget = budget,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .freed = PTHREAD_COND_INITIALIZER,
        .unread = TAILQ_HEAD_INITIALIZER(responses->unread),
    };
}

void hw_responses_clear(hw_responses *responses)
{
    for (hw_response *r = TAILQ_FIRST(&responses->unread), *next; r; r = next) {
        next = TAILQ_NEXT(r, link);
        hw_share_release(&r->share);
        free(r);
    }
    hw_fd_close(&responses->folder_fd);
}

static void drop(hw_responses *responses, hw_response *response)
{
    /* runsc keeps unlinked files open, which would pin their contents in the host's memory. */
    if (response->cost > FILE_OVERHEAD + HW_HARMLESS_FILE_SIZE) {
        int flags = O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
        hw_fd_close(&(int){ openat(responses->folder_fd, response->id, flags) });
    }
    (void)unlinkat(responses->folder_fd, response->id, 0);
    responses->used -= response->cost;
    TAILQ_REMOVE(&responses->unread, response, link);
    hw_share_release(&response->share);
    free(response);
    pthread_cond_broadcast(&responses->freed);
}

static bool drop_by_id(hw_responses *responses, const char *id)
{
    for (hw_response *r = TAILQ_FIRST(&responses->unread); r; r = TAILQ_NEXT(r, link))
        if (strcmp(r->id, id) == 0) {
            drop(responses, r);
            return true;
        }
    return false;
}

/* While memory is short, a sandbox gets its large responses one after the other. */
static bool has_room(const hw_responses *responses, hw_response *response)
{
    return responses->used + response->cost <= responses->budget &&
           (hw_share_try(&response->share, response->cost) || responses->used < FEW_BYTES);
}

static void reserve(hw_responses *responses, hw_response *response)
{
    HW_LOCK(&responses->mutex);
    while (!has_room(responses, response) && !TAILQ_EMPTY(&responses->unread)) {
        hw_response *oldest = TAILQ_LAST(&responses->unread, hw_response_list);
        int left_ms = responses->hurried ? 0 : hw_deadline_left_ms(oldest->safe_until);
        if (left_ms == 0)
            drop(responses, oldest);
        else
            (void)hw_cond_wait_ms(&responses->freed, &responses->mutex, left_ms);
    }
    responses->used += response->cost;
}

int hw_responses_write(hw_responses *responses, const char *id, const hw_buf *body, hw_error *err)
{
    HW_AUTO_FREE hw_response *response = malloc(sizeof *response + strlen(id) + 1);
    if (!response)
        return hw_fail_memory(err);
    memcpy(response->id, id, strlen(id) + 1);
    response->cost = body->size + FILE_OVERHEAD;
    response->share = (hw_share){ .use = HW_MEMORY_RESULT };
    reserve(responses, response);
    HW_AUTO_SHARE hw_share share = { 0 };
    hw_share_move(&share, &response->share);

    /* Not under the lock, which the watcher's thread takes on behalf of every sandbox. */
    char staged[32];
    (void)snprintf(staged, sizeof staged, ".%d", gettid());
    int folder = responses->folder_fd;
    HW_AUTO_FD int fd = openat(folder, staged, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0 || hw_fd_write_all(fd, body->data, body->size) < 0)
        return hw_fail_errno(err, "cannot write a response");

    HW_LOCK(&responses->mutex);
    (void)drop_by_id(responses, id);
    if (renameat(folder, staged, folder, id) < 0)
        return hw_fail_errno(err, "cannot write a response");
    hw_response *kept = HW_TAKE(response);
    hw_share_move(&kept->share, &share);
    kept->safe_until = hw_deadline_in(PATIENCE_MS, -1);
    TAILQ_INSERT_HEAD(&responses->unread, kept, link);
    return 0;
}

bool hw_responses_drop(hw_responses *responses, const char *id)
{
    HW_LOCK(&responses->mutex);
    return drop_by_id(responses, id);
}

void hw_responses_hurry(hw_responses *responses, bool hurried)
{
    HW_LOCK(&responses->mutex);
    responses->hurried = hurried;
    pthread_cond_broadcast(&responses->freed);
}
