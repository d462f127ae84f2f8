/* The set of jobs that have not ended. */
#include <string.h>

#include "base/os/deadline.h"
#include "lib/server/http/job.h"

struct http_jobs {
    pthread_mutex_t mutex, key_mutex;
    pthread_cond_t changed;
    LIST_HEAD(, http_job) live;
    size_t threads;
    uint64_t reviews;
};

int http_jobs_new(http_jobs **out, hw_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hw_fail_memory(err);
    **out = (http_jobs){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .key_mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    return 0;
}

void http_jobs_free(http_jobs *all)
{
    if (!all)
        return;
    pthread_mutex_lock(&all->mutex);
    while (all->threads > 0)
        pthread_cond_wait(&all->changed, &all->mutex);
    pthread_mutex_unlock(&all->mutex);
    free(all);
}

int http_jobs_add(http_jobs *all, http_job *job, hw_error *err)
{
    HW_LOCK(&all->mutex);
    if (job->session && job->session->closed)
        return hw_fail(err, -ENOENT, "the session has been closed");
    for (http_job *other = LIST_FIRST(&all->live); other; other = LIST_NEXT(other, link)) {
        if (job->session && other->session == job->session)
            return hw_fail(err, -EBUSY, "the session is still at its step %s", other->id.text);
    }
    LIST_INSERT_HEAD(&all->live, job, link);
    return 0;
}

void http_jobs_remove(http_jobs *all, http_job *job)
{
    pthread_mutex_lock(&all->mutex);
    LIST_REMOVE(job, link);
    http_session *session = HW_TAKE(job->session);
    pthread_mutex_unlock(&all->mutex);
    http_session_release(session);
}

http_job *http_jobs_find(http_jobs *all, const char *id)
{
    HW_LOCK(&all->mutex);
    for (http_job *job = LIST_FIRST(&all->live); job; job = LIST_NEXT(job, link)) {
        if (strcmp(job->id.text, id) == 0) {
            job->references++;
            return job;
        }
    }
    return NULL;
}

static void *work(void *argument)
{
    http_job *job = argument;
    http_jobs *all = job->service->jobs;
    http_job_carry_out(job);
    http_job_release(job);
    HW_LOCK(&all->mutex);
    all->threads--;
    pthread_cond_broadcast(&all->changed);
    return NULL;
}

int http_jobs_spawn(http_jobs *all, http_job *job, hw_error *err)
{
    HW_LOCK(&all->mutex);
    pthread_t thread;
    job->references++;
    int rc = hw_thread_start(work, job, &thread, err);
    if (rc < 0) {
        job->references--;
        return rc;
    }
    pthread_detach(thread);
    all->threads++;
    return 0;
}

void http_jobs_cancel(http_jobs *all, const http_session *session)
{
    HW_LOCK(&all->mutex);
    for (http_job *job = LIST_FIRST(&all->live); job; job = LIST_NEXT(job, link)) {
        if (!session || job->session == session)
            http_job_cancel(job);
    }
}

void http_jobs_cancel_sent_by(http_jobs *all, const char *submitter)
{
    HW_LOCK(&all->mutex);
    for (http_job *job = LIST_FIRST(&all->live); job; job = LIST_NEXT(job, link)) {
        if (strcmp(job->submitter, submitter) == 0)
            http_job_cancel(job);
    }
}

/* Such a job runs on its connection's thread, so the descriptor is open while it is listed. */
void http_jobs_cancel_deserted(http_jobs *all)
{
    HW_LOCK(&all->mutex);
    for (http_job *job = LIST_FIRST(&all->live); job; job = LIST_NEXT(job, link)) {
        if (job->client_fd >= 0 && http_client_is_gone(job->client_fd))
            http_job_cancel(job);
    }
}

pthread_mutex_t *http_jobs_key_mutex(http_jobs *all)
{
    return &all->key_mutex;
}

void http_jobs_note_review(http_jobs *all)
{
    HW_LOCK(&all->mutex);
    all->reviews++;
    pthread_cond_broadcast(&all->changed);
}

bool http_jobs_await_review(http_jobs *all, uint64_t *seen, int64_t ms)
{
    HW_LOCK(&all->mutex);
    if (all->reviews == *seen)
        (void)hw_cond_wait_ms(&all->changed, &all->mutex, ms);
    bool changed = all->reviews != *seen;
    *seen = all->reviews;
    return changed;
}
