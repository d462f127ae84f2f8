#include "run/reaper.h"

#include "sandbox/transport/folder.h"

#define INTERVAL_NS (60000 * HW_NS_PER_MS)

int hw_sandbox_gc(hw_runtime *runtime, hw_control control, hw_gc_counts *counts, hw_error *err)
{
    /* Containers first, so that no guest is still writing to a folder while it goes. */
    int rc = runtime->sandboxes.backend->ops->sweep(runtime->sandboxes.backend, control,
                                                    &counts->containers, err);
    int folders_rc = hw_folder_sweep(&counts->workspaces, rc < 0 ? NULL : err);
    return rc < 0 ? rc : folders_rc;
}

static void *reap(void *argument)
{
    const hw_reaping *reaping = argument;
    hw_gc_counts counts = { 0 };
    (void)hw_sandbox_gc(reaping->runtime, (hw_control){ reaping->cancel_fd, NULL }, &counts, NULL);
    return NULL;
}

void hw_reaping_start(hw_reaping *reaping, hw_runtime *runtime, int cancel_fd)
{
    int64_t now_ns = hw_now_ns();
    int64_t due_ns = runtime->next_sweep_ns;
    if (now_ns < due_ns ||
        !atomic_compare_exchange_strong(&runtime->next_sweep_ns, &due_ns, now_ns + INTERVAL_NS))
        return;
    *reaping = (hw_reaping){ .runtime = runtime, .cancel_fd = cancel_fd };
    if (hw_thread_start(reap, reaping, &reaping->thread, NULL) < 0)
        reaping->runtime = NULL;
}

void hw_reaping_join(hw_reaping *reaping)
{
    if (reaping->runtime)
        pthread_join(reaping->thread, NULL);
    reaping->runtime = NULL;
}
