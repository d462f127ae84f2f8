/* The `files` transport when the host has no descriptor left. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "sandbox/transport/files.h"
#include "unit.h"

#define PATIENCE_MS 60000

static const struct shortage {
    const char *name;
    bool was_taken, came_early;
} shortages[] = {
    { "a new request is refused, with the cause", false, false },
    { "so is one that came before anyone listened", false, true },
    { "one that was taken is not answered again", true, false },
};

static void notify(void *flag_fd)
{
    hw_flag_raise(*(int *)flag_fd);
}

static bool take_without_descriptors(hw_transport *files, hw_request *request)
{
    struct rlimit usual;
    bool more = false;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, usual.rlim_max }), 0);
    bool taken = files->ops->take(files, request, &more);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    return taken;
}

static void test_shortage(void **state)
{
    const struct shortage *c = *state;
    hw_sandbox_config config = { .max_message_bytes = 4096, .workspace_bytes = 4096 };
    hw_watcher *watcher = NULL;
    hw_transport *files = NULL;
    HW_AUTO_FD int arrived_fd = -1;
    hw_id id;
    assert_int_equal(hw_id_new(&id, NULL), 0);
    assert_int_equal(hw_flag_new(&arrived_fd, NULL), 0);
    assert_int_equal(hw_watcher_new(&watcher, NULL), 0);
    assert_int_equal(hw_files_new(id.text, &config, watcher, &files, NULL), 0);
    if (!c->came_early)
        assert_int_equal(files->ops->listen(files, notify, &arrived_fd, NULL), 0);

    HW_AUTO_FREE char *path = hw_format("%s/../requests", files->workspace_path);
    HW_AUTO_FD int folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(mknodat(folder_fd, ".staged", S_IFREG | 0600, 0), 0);
    assert_int_equal(renameat(folder_fd, ".staged", folder_fd, "1"), 0);
    if (c->came_early)
        assert_int_equal(files->ops->listen(files, notify, &arrived_fd, NULL), 0);
    else
        assert_int_equal(hw_poll_one(arrived_fd, POLLIN, hw_deadline_in(PATIENCE_MS, -1)), 0);
    if (c->was_taken)
        assert_int_equal(unlinkat(folder_fd, "1", 0), 0);

    hw_request request = { 0 };
    bool taken = take_without_descriptors(files, &request);
    assert_int_equal(files->ops->destroy(files, NULL), 0);
    hw_watcher_free(watcher);
    assert_int_equal(taken, !c->was_taken);
    if (taken)
        assert_contains(request.why.message, "Too many open files");
}

int main(void)
{
    return RUN_TABLE(test_shortage, shortages);
}
