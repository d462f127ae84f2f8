#include "store/runs.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/os/file.h"

const char *hw_run_part_name(hw_run_part part)
{
    static const char *const names[] = {
        [HW_PART_PROGRAM] = "program",
        [HW_PART_CALLS] = "calls",
        [HW_PART_EVENTS] = "events",
        [HW_PART_RESULT] = "result",
    };
    return names[part];
}

static char *path_of(const char *dir, const char *id, const char *name)
{
    return hw_format("%s/runs/%s/%s", dir, id, name);
}

/* Named by a digest, so that no program chooses a name in the state folder. */
char *hw_run_file_path(const char *dir, const char *id, const char *path)
{
    hw_digest name;
    if (hw_sha256(path, strlen(path), &name, NULL) < 0)
        return NULL;
    return hw_format("%s/runs/%s/files/%s", dir, id, name.hex);
}

/* These three take `owned`. */
static int create(char *owned, mode_t mode, hw_error *err)
{
    HW_AUTO_FREE char *path = owned;
    HW_AUTO_FREE char *folder = path ? strdup(path) : NULL;
    if (!folder)
        return hw_fail_memory(err);
    int flags = O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC;
    int fd = open(path, flags, mode);
    if (fd < 0 && errno == ENOENT) {
        int rc = hw_dir_create(dirname(folder), err);
        if (rc < 0)
            return rc;
        fd = open(path, flags, mode);
    }
    return fd < 0 ? hw_fail_errno(err, "cannot create %s", path) : fd;
}

static int open_existing(char *owned, int flags, hw_error *err)
{
    HW_AUTO_FREE char *path = owned;
    if (!path)
        return hw_fail_memory(err);
    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? hw_fail_errno(err, "cannot open %s", path) : fd;
}

static void remove_tree(char *owned)
{
    HW_AUTO_FREE char *path = owned;
    if (path)
        (void)hw_tree_remove(AT_FDCWD, path);
}

int hw_run_part_create(const char *dir, const char *id, hw_run_part part, hw_error *err)
{
    return create(path_of(dir, id, hw_run_part_name(part)), 0600, err);
}

int hw_run_part_open(const char *dir, const char *id, hw_run_part part, hw_error *err)
{
    return open_existing(path_of(dir, id, hw_run_part_name(part)), O_RDONLY, err);
}

int hw_run_part_open_to_write(const char *dir, const char *id, hw_run_part part, hw_error *err)
{
    return open_existing(path_of(dir, id, hw_run_part_name(part)), O_RDWR | O_APPEND, err);
}

int hw_run_file_create(const char *dir, const char *id, const char *path, mode_t mode,
                       hw_error *err)
{
    return create(hw_run_file_path(dir, id, path), 0600 | (mode & S_IXUSR), err);
}

int hw_run_file_open(const char *dir, const char *id, const char *path, hw_error *err)
{
    return open_existing(hw_run_file_path(dir, id, path), O_RDONLY, err);
}

int hw_run_part_place(const char *dir, const char *id, hw_run_part part, const char *text,
                      const char **column, hw_error *err)
{
    size_t size = text ? strlen(text) : 0;
    *column = size <= HW_SMALL_PART ? text : NULL;
    if (size <= HW_SMALL_PART)
        return 0;
    HW_AUTO_FD int fd = hw_run_part_create(dir, id, part, err);
    if (fd < 0)
        return fd;
    errno = -hw_fd_write_all(fd, text, size);
    return errno ? hw_fail_errno(err, "cannot write in %s/runs", dir) : 0;
}

void hw_run_part_remove(const char *dir, const char *id, hw_run_part part)
{
    remove_tree(path_of(dir, id, hw_run_part_name(part)));
}

int64_t hw_run_file_remove(const char *dir, const char *id, const char *path)
{
    HW_AUTO_FREE char *stored = hw_run_file_path(dir, id, path);
    struct stat status;
    return stored && stat(stored, &status) == 0 && unlink(stored) == 0 ? status.st_size : 0;
}

void hw_run_files_remove(const char *dir, const char *id)
{
    remove_tree(path_of(dir, id, "files"));
}

void hw_run_folder_remove(const char *dir, const char *id)
{
    remove_tree(hw_format("%s/runs/%s", dir, id));
}
