#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <time.h>

#include "base/c_locale.h"
#include "sandbox/files/sink.h"

typedef struct archive_entry member;
HW_DEFINE_CLEANUP(member, archive_entry_free)

struct hw_archive_format {
    const char *ending;
    int (*set_format)(struct archive *archive);
    int (*add_filter)(struct archive *archive);
};

static const hw_archive_format formats[] = {
    { ".tar", archive_write_set_format_gnutar, archive_write_add_filter_none },
    { ".tar.gz", archive_write_set_format_gnutar, archive_write_add_filter_gzip },
    { ".tgz", archive_write_set_format_gnutar, archive_write_add_filter_gzip },
    { ".tar.bz2", archive_write_set_format_gnutar, archive_write_add_filter_bzip2 },
    { ".tar.xz", archive_write_set_format_gnutar, archive_write_add_filter_xz },
    { ".tar.zst", archive_write_set_format_gnutar, archive_write_add_filter_zstd },
    { ".zip", archive_write_set_format_zip, archive_write_add_filter_none },
};

typedef struct archive_sink {
    hw_sink base;
    struct archive *archive;
    locale_t utf8; /* libarchive marks a zip's names as UTF-8 only if the locale says so */
    hw_write_fn *write;
    void *target;
    int failure; /* of `write` */
} archive_sink;

const hw_archive_format *hw_archive_format_of(const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < HW_COUNT(formats); i++) {
        size_t ending = strlen(formats[i].ending);
        if (size >= ending && hw_strcasecmp(name + size - ending, formats[i].ending) == 0)
            return &formats[i];
    }
    return NULL;
}

static int explain(const archive_sink *self, hw_error *err)
{
    const char *cause =
        self->failure ? strerrordesc_np(-self->failure) : archive_error_string(self->archive);
    return hw_fail(err, self->failure ? self->failure : -EIO, "it cannot be written: %s",
                   cause ? cause : "libarchive gives no reason");
}

static la_ssize_t on_block(struct archive *archive, void *context, const void *data, size_t size)
{
    (void)archive;
    archive_sink *self = context;
    if (!self->failure)
        self->failure = self->write(self->target, data, size);
    /* After a failed write libarchive would not free its buffers, so callers look at `failure`. */
    return (la_ssize_t)size;
}

static int write_data(void *context, const void *data, size_t size)
{
    archive_sink *self = context;
    return archive_write_data(self->archive, data, size) == (la_ssize_t)size ? self->failure : -EIO;
}

static int archive_add(hw_sink *sink, const hw_entry *entry, hw_error *err)
{
    archive_sink *self = (archive_sink *)sink;
    HW_AUTO(member) *header = archive_entry_new();
    if (!header)
        return hw_fail_memory(err);
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mode(header, (entry->mode & S_IFMT) | hw_entry_permissions(entry));
    archive_entry_set_mtime(header, time(NULL), 0);
    archive_entry_set_size(header, entry->size);

    locale_t before = uselocale(self->utf8);
    int status = archive_write_header(self->archive, header);
    uselocale(before);
    if (status < ARCHIVE_WARN || self->failure)
        return explain(self, err);
    return hw_entry_copy(entry, write_data, self, err);
}

static int archive_finish(hw_sink *sink, hw_error *err)
{
    archive_sink *self = (archive_sink *)sink;
    return archive_write_close(self->archive) == ARCHIVE_OK && !self->failure ? 0
                                                                              : explain(self, err);
}

static void archive_destroy(hw_sink *sink)
{
    archive_sink *self = (archive_sink *)sink;
    self->failure = -ECANCELED; /* freeing would complete an unfinished archive */
    archive_write_free(self->archive);
    if (self->utf8)
        freelocale(self->utf8);
    free(self);
}

int hw_sink_new_archive(const hw_archive_format *format, hw_write_fn *write, void *target,
                        hw_sink **out, hw_error *err)
{
    archive_sink *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (archive_sink){
        .base = { archive_add, archive_finish, archive_destroy },
        .archive = archive_write_new(),
        .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL),
        .write = write,
        .target = target,
    };
    HW_AUTO(hw_sink) *sink = &self->base;
    struct archive *archive = self->archive;
    if (!archive)
        return hw_fail_memory(err);
    if (format->set_format(archive) != ARCHIVE_OK || format->add_filter(archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(archive, HW_CHUNK_SIZE) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(archive, 1) != ARCHIVE_OK ||
        archive_write_open(archive, self, NULL, on_block, NULL) != ARCHIVE_OK)
        return explain(self, err);
    *out = HW_TAKE(sink);
    return 0;
}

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
