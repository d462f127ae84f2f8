#include "base/os/threads.h"

#include "base/cleanup.h"

typedef struct start {
    hw_threads *threads;
    void (*work)(void *);
    void *argument;
} start;

/* Each thread joins the one that ended before it. A detached one could still be exiting at exit. */
static void *work_and_join(void *argument)
{
    HW_AUTO_FREE start *s = argument;
    hw_threads *threads = s->threads;
    s->work(s->argument);

    pthread_mutex_lock(&threads->mutex);
    bool has_earlier = threads->has_ended_thread;
    pthread_t earlier = threads->ended_thread;
    threads->has_ended_thread = true;
    threads->ended_thread = pthread_self();
    if (--threads->count == 0)
        pthread_cond_broadcast(&threads->all_ended);
    pthread_mutex_unlock(&threads->mutex);
    if (has_earlier)
        pthread_join(earlier, NULL);
    return NULL;
}

int hw_threads_spawn(hw_threads *threads, void (*work)(void *), void *argument, hw_error *err)
{
    start *s = malloc(sizeof *s);
    if (!s)
        return hw_fail_memory(err);
    *s = (start){ threads, work, argument };
    HW_LOCK(&threads->mutex);
    pthread_t thread = 0;
    int rc = hw_thread_start(work_and_join, s, &thread, err);
    if (rc < 0)
        free(s);
    else
        threads->count++;
    return rc;
}

void hw_threads_join(hw_threads *threads)
{
    HW_LOCK(&threads->mutex);
    while (threads->count > 0)
        pthread_cond_wait(&threads->all_ended, &threads->mutex);
    if (threads->has_ended_thread)
        pthread_join(threads->ended_thread, NULL);
    threads->has_ended_thread = false;
}
