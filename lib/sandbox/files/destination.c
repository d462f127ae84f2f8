#include "sandbox/files/destination.h"

#include <fcntl.h>
#include <string.h>

typedef struct destination {
    hw_sink base;
    int folder_fd; /* the output, or the archive's folder */
    hw_sink *inner;

    const hw_archive_format *format; /* NULL for a folder */
    char *name;
    bool overwrite;
    hw_draft draft;
} destination;

/* Not before there is something to write, so that a run that is killed leaves no draft. */
static int begin_archive(destination *self, hw_error *err)
{
    if (self->inner)
        return 0;
    int rc = hw_draft_open(&self->draft, self->folder_fd, 0644, err);
    return rc < 0 ? rc
                  : hw_sink_new_archive(self->format, hw_write_descriptor, &self->draft.fd,
                                        &self->inner, err);
}

static int add(hw_sink *sink, const hw_entry *entry, hw_error *err)
{
    destination *self = (destination *)sink;
    int rc = begin_archive(self, err);
    return rc < 0 ? rc : self->inner->add(self->inner, entry, err);
}

static int finish_archive(hw_sink *sink, hw_error *err)
{
    destination *self = (destination *)sink;
    int rc = begin_archive(self, err);
    if (rc == 0)
        rc = self->inner->finish(self->inner, err);
    return rc < 0 ? rc : hw_draft_publish(&self->draft, self->name, self->overwrite, err);
}

static void destroy(hw_sink *sink)
{
    destination *self = (destination *)sink;
    hw_sink_free(self->inner);
    hw_draft_clear(&self->draft);
    hw_fd_close(&self->folder_fd);
    free(self->name);
    free(self);
}

/* Like `mkdir -p`. `path` is changed on the way, and put back. */
static int open_folder(destination *self, char *path, hw_error *err)
{
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (mkdir(path, 0777) < 0 && errno != EEXIST)
            return hw_fail_errno(err, "cannot create %s", path);
        *end = separator;
    }
    self->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (self->folder_fd < 0 && errno == ENOTDIR)
        return hw_fail(err, -EINVAL, "%s is a file; name a folder, or an archive such as out.zip",
                       path);
    if (self->folder_fd < 0 || faccessat(self->folder_fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return hw_fail_errno(err, "cannot write in %s", path);
    return 0;
}

static hw_keep_out keep_out_of(const hw_destination_options *options)
{
    const char *const folders[][2] = {
        { ".", "the working folder" },
        { options->config_folder, "the configuration's folder" },
        { options->state_folder, "the state folder" },
    };
    hw_keep_out keep_out = { 0 };
    for (size_t i = 0; i < HW_COUNT(folders); i++) {
        struct stat status;
        if (!folders[i][0] || stat(folders[i][0], &status) < 0)
            continue;
        keep_out.folders[i].name = folders[i][1];
        keep_out.folders[i].device = status.st_dev;
        keep_out.folders[i].inode = status.st_ino;
    }
    return keep_out;
}

static int prepare_folder(destination *self, const hw_destination_options *options, hw_error *err)
{
    HW_AUTO_FREE char *path = strdup(options->path);
    int rc = path ? open_folder(self, path, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    hw_folder_policy policy = { .overwrite = options->overwrite, .keep_out = keep_out_of(options) };
    const char *kept = hw_keep_out_find(&policy.keep_out, self->folder_fd);
    if (kept)
        return hw_fail(err, -EINVAL,
                       "%s is %s, where a program's files could be taken for your own; name a "
                       "folder of their own, such as out",
                       path, kept);
    return hw_sink_new_folder(self->folder_fd, &policy, &self->inner, err);
}

static int prepare_archive(destination *self, const char *path, hw_error *err)
{
    const char *slash = strrchr(path, '/');
    HW_AUTO_FREE char *folder = slash ? strndup(path, (size_t)(slash + 1 - path)) : strdup(".");
    self->name = strdup(slash ? slash + 1 : path);
    self->base.finish = finish_archive;
    int rc = folder && self->name ? open_folder(self, folder, err) : hw_fail_memory(err);
    struct stat status;
    if (rc < 0 || fstatat(self->folder_fd, self->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return rc;
    if (S_ISDIR(status.st_mode))
        return hw_fail(err, -EINVAL, "%s is a folder; to write into it, end it with a slash", path);
    return self->overwrite ? 0 : hw_fail(err, -EINVAL, "%s exists; --overwrite replaces it", path);
}

int hw_destination_open(const hw_destination_options *options, hw_sink **out, hw_error *err)
{
    destination *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (destination){
        .base = { .add = add, .destroy = destroy },
        .folder_fd = -1,
        .format = hw_archive_format_of(options->path),
        .overwrite = options->overwrite,
        .draft.fd = -1,
    };
    HW_AUTO(hw_sink) *sink = &self->base;
    int rc = self->format ? prepare_archive(self, options->path, err)
                          : prepare_folder(self, options, err);
    if (rc < 0)
        return rc == -ENOMEM ? rc : -EINVAL;
    *out = HW_TAKE(sink);
    return 0;
}
