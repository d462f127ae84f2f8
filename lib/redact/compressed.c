/* Looks for secrets inside a compressed file, where they cannot be overwritten. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>

#include "redact/redactor.h"

#define BLOCK_SIZE ((size_t)64 << 10)
/* Enough for a workbook in a zip file in a compressed tar. */
#define DEEPEST 4

typedef struct archive reader;
HW_DEFINE_CLEANUP(reader, archive_read_free)

typedef struct search {
    const hw_redactor *redactor;
    hw_deadline deadline;
    hw_secret_window window;
} search;

/* A member of one archive, as the source of another. */
typedef struct member {
    reader *within;
    const search *search;
    char block[BLOCK_SIZE];
} member;

/* Anything else reads as one raw member. Not xz, whose header says how much memory to take. */
static reader *reader_new(void)
{
    reader *archive = archive_read_new();
    if (archive &&
        (archive_read_support_filter_gzip(archive) || archive_read_support_filter_bzip2(archive) ||
         archive_read_support_filter_zstd(archive) ||
         archive_read_support_format_zip_streamable(archive) ||
         archive_read_support_format_tar(archive) || archive_read_support_format_raw(archive)))
        archive_read_free(HW_TAKE(archive));
    return archive;
}

static bool is_raw(reader *archive)
{
    return archive_format(archive) == ARCHIVE_FORMAT_RAW;
}

/* A zip file's rarer methods also choose their own memory. */
static bool is_safe_to_unpack(reader *archive)
{
    const char *name = archive_format_name(archive) ?: "";
    return archive_format(archive) != ARCHIVE_FORMAT_ZIP || strstr(name, "(deflation)") ||
           strstr(name, "(uncompressed)");
}

static la_ssize_t read_member(reader *archive, void *context, const void **data)
{
    (void)archive;
    member *source = context;
    *data = source->block;
    return hw_deadline_check(source->search->deadline) < 0
               ? -1
               : archive_read_data(source->within, source->block, BLOCK_SIZE);
}

static bool data_holds_secret(const search *s, reader *archive)
{
    const hw_secret_window *window = &s->window;
    size_t size = 0;
    while (hw_deadline_check(s->deadline) == 0) {
        la_ssize_t got = archive_read_data(archive, window->data + size, window->room - size);
        size += got > 0 ? (size_t)got : 0;
        if (got > 0 && size < window->room)
            continue;
        bool has_secret = hw_secret_window_mask(window, s->redactor, size);
        if (has_secret || got <= 0)
            return has_secret;
        size -= HW_SECRET_WINDOW_STEP;
        memmove(window->data, window->data + HW_SECRET_WINDOW_STEP, size);
    }
    return false;
}

/* 1 if it holds one. What is damaged or encrypted ends the search of its archive. */
static int search_archive(const search *s, reader *archive, int depth) // NOLINT(misc-no-recursion)
{
    int rc = 0;
    struct archive_entry *entry = NULL;
    while (rc == 0 && hw_deadline_check(s->deadline) == 0) {
        int status = archive_read_next_header(archive, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            break;
        if (depth == 0 && is_raw(archive) && archive_filter_count(archive) == 1)
            break; /* not compressed */
        if (!is_safe_to_unpack(archive))
            continue;
        if (is_raw(archive) || depth == DEEPEST) {
            rc = data_holds_secret(s, archive);
            continue;
        }
        HW_AUTO_FREE member *source = malloc(sizeof *source);
        HW_AUTO(reader) *inner = reader_new();
        if (!source || !inner)
            return -ENOMEM;
        source->within = archive;
        source->search = s;
        if (archive_read_open(inner, source, NULL, read_member, NULL) == ARCHIVE_OK)
            rc = search_archive(s, inner, depth + 1);
    }
    return rc;
}

int hw_redact_check_compressed(const hw_redactor *redactor, int fd, hw_secret_window window,
                               hw_deadline deadline, hw_error *err)
{
    HW_AUTO(reader) *archive = reader_new();
    off_t position = lseek(fd, 0, SEEK_CUR);
    if (!archive)
        return hw_fail_memory(err);
    if (position < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return hw_fail_errno(err, "cannot read it");
    int rc = archive_read_open_fd(archive, fd, BLOCK_SIZE) == ARCHIVE_OK
                 ? search_archive(&(search){ redactor, deadline, window }, archive, 0)
                 : 0;
    if (rc < 0)
        return hw_fail_memory(err);
    if (rc > 0)
        return hw_fail(err, -EACCES, "it holds a secret, which cannot be masked when compressed");
    if ((rc = hw_deadline_check(deadline)) < 0)
        return hw_fail(err, rc, "the run has ended");
    return lseek(fd, position, SEEK_SET) < 0 ? hw_fail_errno(err, "cannot read it") : 0;
}
