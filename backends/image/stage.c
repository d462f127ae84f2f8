/*
 * Each list of requirements has a folder, and the lock on that folder makes builds take turns. The
 * folder itself stays, so that everyone locks the same one; the work is done one level below.
 */
#include "backends/image/stage.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "backends/image/python.h"
#include "base/digest.h"
#include "base/os/file.h"
#include "base/os/fork.h"
#include "base/os/tree.h"

#define LOCK_RETRY_MS 50
#define WORK "work"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW)

struct hw_stage {
    const char *const *packages;
    hw_events *events;
    char *list; /* for people */
    char *work; /* set once the lock is ours */
    int lock_fd;
};

static char *list_of(const char *const *packages)
{
    HW_AUTO_BUF hw_buf list = { 0 };
    for (; *packages; packages++)
        hw_buf_printf(&list, "%s%s", list.size ? ", " : "", *packages);
    return hw_buf_take(&list);
}

/* Removes what killed builds have left. */
static void sweep(const char *stages)
{
    HW_AUTO(DIR) *folder = opendir(stages);
    for (const char *name; folder && (name = hw_tree_next(folder));) {
        HW_AUTO_PRIVATE_FD int fd = hw_fd_open_private(dirfd(folder), name, FOLDER_FLAGS);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            (void)hw_tree_remove(fd, WORK);
    }
}

static int wait_for_lock(const hw_stage *stage, hw_deadline deadline, hw_error *err)
{
    for (bool said = false; flock(stage->lock_fd, LOCK_EX | LOCK_NB) < 0; said = true) {
        if (errno != EWOULDBLOCK)
            return hw_fail_errno(err, "cannot lock the folder for packages");
        if (!said)
            hw_events_say(stage->events, "progress", "waiting for another build with %s",
                          stage->list);
        (void)hw_poll(NULL, 0, hw_deadline_in(LOCK_RETRY_MS, deadline.cancel_fd));
        int rc = hw_deadline_check(deadline);
        if (rc < 0)
            return hw_fail(err, rc, "gave up waiting for another build with %s", stage->list);
    }
    return 0;
}

static int open_folder(hw_stage *stage, char **out, hw_error *err)
{
    HW_AUTO_FREE char *cache = NULL;
    hw_digest key;
    int rc = hw_dir_xdg("XDG_CACHE_HOME", ".cache", &cache, err);
    if (rc == 0)
        rc = hw_sha256(stage->list, strlen(stage->list), &key, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *stages = hw_format("%s/stages", cache);
    HW_AUTO_FREE char *folder = hw_format("%s/stages/%.16s", cache, key.hex);
    rc = stages && folder ? hw_dir_create(folder, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;

    struct stat status;
    stage->lock_fd = hw_fd_open_private(AT_FDCWD, folder, FOLDER_FLAGS);
    if (stage->lock_fd < 0 || fstat(stage->lock_fd, &status) < 0)
        return hw_fail_errno(err, "cannot open %s", folder);
    /* Its owner could choose what goes into our image. */
    if (status.st_uid != geteuid())
        return hw_fail(err, -EPERM, "%s belongs to another user", folder);
    sweep(stages);
    *out = HW_TAKE(folder);
    return 0;
}

int hw_stage_new(const char *const *packages, hw_events *events, hw_deadline deadline,
                 hw_stage **out, hw_error *err)
{
    HW_AUTO(hw_stage) *stage = malloc(sizeof *stage);
    if (!stage)
        return hw_fail_memory(err);
    *stage = (hw_stage){ packages, events, list_of(packages), .lock_fd = -1 };
    if (!stage->list)
        return hw_fail_memory(err);

    HW_AUTO_FREE char *folder = NULL;
    int rc = open_folder(stage, &folder, err);
    if (rc < 0)
        return hw_wrap(err, rc, "sandbox.packages needs a cache folder (set XDG_CACHE_HOME)");
    rc = wait_for_lock(stage, deadline, err);
    if (rc < 0)
        return rc;
    stage->work = hw_path_join(folder, WORK);
    if (!stage->work)
        return hw_fail_memory(err);
    *out = HW_TAKE(stage);
    return 0;
}

void hw_stage_free(hw_stage *stage)
{
    if (!stage)
        return;
    if (stage->work)
        (void)hw_tree_remove(stage->lock_fd, WORK);
    hw_fd_close_private(&stage->lock_fd);
    free(stage->work);
    free(stage->list);
    free(stage);
}

const char *const *hw_stage_packages(const hw_stage *stage)
{
    return stage ? stage->packages : NULL;
}

int hw_stage_install(const hw_stage *stage, const char *launcher, hw_deadline deadline, hw_buf *out,
                     hw_error *err)
{
    /* The build that we waited for may have been killed. */
    errno = -hw_tree_remove(stage->lock_fd, WORK);
    if (errno)
        return hw_fail_errno(err, "cannot empty %s", stage->work);
    int rc = hw_dir_create(stage->work, err);
    if (rc < 0)
        return rc;
    hw_events_say(stage->events, "progress", "installing %s with pip, once", stage->list);
    return hw_python_install(launcher, stage->work, stage->packages, deadline, out, err);
}
