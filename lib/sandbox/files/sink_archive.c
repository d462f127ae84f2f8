#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <string.h>
#include <time.h>

#include "base/os/c_locale.h"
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

static int add(hw_sink *sink, const hw_entry *entry, hw_error *err)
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

static int finish(hw_sink *sink, hw_error *err)
{
    archive_sink *self = (archive_sink *)sink;
    return archive_write_close(self->archive) == ARCHIVE_OK && !self->failure ? 0
                                                                              : explain(self, err);
}

static void destroy(hw_sink *sink)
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
        .base = { add, finish, destroy },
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
