/* Removing whatever a guest may leave, and nothing beyond it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "unit.h"

#define ORDINARY_UID 65532

static int new_folder(int parent_fd, const char *name)
{
    assert_int_equal(mkdirat(parent_fd, name, 0700), 0);
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

static void add_file(int parent_fd, const char *name)
{
    assert_int_equal(mknodat(parent_fd, name, S_IFREG, 0), 0);
}

static void add_chain(int root_fd, const char *name, int depth, mode_t mode)
{
    HW_AUTO_FD int fd = new_folder(root_fd, name);
    for (int i = 0; i < depth; i++) {
        HW_AUTO_FD int parent_fd = fd;
        fd = new_folder(parent_fd, name);
        add_file(parent_fd, "file");
        assert_int_equal(fchmod(parent_fd, mode), 0);
    }
}

static void make_nothing(int fd)
{
    (void)fd;
}

static void make_odd_files(int fd)
{
    add_file(fd, "...");
    add_file(fd, "a\n\377");
    assert_int_equal(mkfifoat(fd, "fifo", 0600), 0);
    assert_int_equal(mkdirat(fd, "empty", 0), 0);
}

static void make_deep(int fd)
{
    add_chain(fd, "d", 5000, 0);
}

static void make_read_only(int fd)
{
    add_chain(fd, "d", 5, 0500);
}

static void make_numbered(int fd)
{
    for (int i = 0; i < 200; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        add_chain(fd, name, 3, 0);
    }
}

static void make_links(int fd)
{
    HW_AUTO_FD int inner = new_folder(fd, "inner");
    assert_int_equal(symlinkat("../outside", fd, "folder"), 0);
    assert_int_equal(symlinkat("../outside/kept", fd, "file"), 0);
    assert_int_equal(symlinkat("loop", fd, "loop"), 0);
    assert_int_equal(symlinkat("../../outside", inner, "folder"), 0);
    assert_int_equal(symlinkat("missing", inner, "dangling"), 0);
    assert_null(hw_tree_open(fd, "folder"));
}

static const struct tree_case {
    const char *name;
    void (*make)(int fd);
} trees[] = {
    { "nothing", make_nothing },
    { "odd files", make_odd_files },
    { "mode 000, deeper than any path", make_deep },
    { "read-only folders", make_read_only },
    { "names like those of hoisted folders", make_numbered },
    { "links are not followed", make_links },
};

static void test_remove(void **state)
{
    const struct tree_case *c = *state;
    char path[] = P_tmpdir "/hatchway-tree-XXXXXX";
    assert_non_null(mkdtemp(path));
    HW_AUTO_FD int scratch = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    HW_AUTO_FD int outside = new_folder(scratch, "outside");
    HW_AUTO_FD int root = new_folder(scratch, "root");
    add_file(outside, "kept");
    assert_int_equal(fchmod(outside, 0750), 0);
    c->make(root);
    assert_int_equal(symlinkat("outside", scratch, "link"), 0);

    assert_int_equal(hw_tree_remove(scratch, "root"), 0);
    assert_int_equal(hw_tree_remove(scratch, "link"), 0);
    assert_int_equal(hw_tree_remove(scratch, "absent"), 0);
    struct stat status;
    assert_int_equal(fstat(outside, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0750);
    assert_int_equal(unlinkat(outside, "kept", 0), 0);
    assert_int_equal(unlinkat(scratch, "outside", AT_REMOVEDIR), 0);
    assert_int_equal(rmdir(path), 0);
}

int main(void)
{
    /* Modes do not bind root, and a descriptor for each level must not be enough. */
    bool root = geteuid() == 0;
    struct rlimit files = { 64, 64 };
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || (root && seteuid(ORDINARY_UID) < 0))
        return 1;
    int failed = RUN_TABLE(test_remove, trees);
    return (root && seteuid(0) < 0) || failed;
}
