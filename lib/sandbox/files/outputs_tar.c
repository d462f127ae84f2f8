/* The outputs from the tar stream in which a guest sends its own files. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "sandbox/files/outputs.h"

/* A header, a long name with its own header, and padding. */
#define MEMBER_OVERHEAD 4096
/* libarchive recurses for each extended header, so few may come before one member. */
#define MAX_HEADER_SIZE ((int64_t)16 << 10)

typedef struct archive tar_reader;
HW_DEFINE_CLEANUP(tar_reader, archive_read_free)

typedef struct stream {
    hw_next_fn *next;
    void *source;
    const char *pending;
    size_t pending_size;
    int64_t bytes_left;
    int64_t header_left; /* negative while contents are read */
    int failure;
} stream;

static la_ssize_t on_read(tar_reader *tar, void *context, const void **data)
{
    (void)tar;
    stream *s = context;
    if (!s->failure && s->pending_size == 0) {
        ssize_t got = s->next(s->source, (const void **)&s->pending);
        s->failure = got < 0 ? (int)got : 0;
        s->pending_size = got < 0 ? 0 : (size_t)got;
    }
    /* In small portions, so that what libarchive has read ahead cannot get round the bound. */
    size_t size = s->pending_size < MEMBER_OVERHEAD ? s->pending_size : MEMBER_OVERHEAD;
    s->bytes_left -= (int64_t)size;
    if (s->header_left >= 0 && (s->header_left -= (int64_t)size) < 0)
        s->failure = -EMSGSIZE;
    if (s->bytes_left < 0)
        s->failure = -EMSGSIZE;
    if (s->failure)
        return -1;
    if (size == 0)
        return 0;
    *data = s->pending;
    s->pending += size;
    s->pending_size -= size;
    return (la_ssize_t)size;
}

static ssize_t read_member(void *tar, void *data, size_t size)
{
    la_ssize_t got = archive_read_data(tar, data, size);
    return got < 0 ? -EIO : got;
}

static int offer(hw_outputs *outputs, tar_reader *tar, struct archive_entry *header, hw_error *err)
{
    const char *name = archive_entry_pathname(header);
    HW_AUTO_FREE char *path = strndup(name ? name : "", HW_MAX_ENTRY_PATH + 2);
    if (!path)
        return hw_fail_memory(err);
    hw_entry entry = { path, archive_entry_mode(header), archive_entry_size(header), read_member,
                       tar };
    if (strcmp(path, ".") == 0)
        return hw_fail(err, -EIO,
                       "the workspace cannot be read, or has too many files; raise "
                       "sandbox.files.max_count");
    const char *owner = archive_entry_uname(header);
    if (archive_entry_hardlink(header)) {
        entry.mode = S_IFLNK;
    } else if (S_ISDIR(entry.mode)) {
        size_t size = strlen(path);
        if (size > 1 && path[size - 1] == '/')
            path[size - 1] = '\0';
        entry.size = 0;
    } else if (owner && strncmp(owner, HW_WITHHELD, strlen(HW_WITHHELD)) == 0) {
        entry.size = strtoll(owner + strlen(HW_WITHHELD), NULL, 10);
        entry.read = NULL;
    }
    return hw_outputs_offer(outputs, &entry, err);
}

static int explain(const stream *s, hw_error *err)
{
    const char *cause = s->failure == -ETIMEDOUT   ? "it took too long"
                        : s->failure == -EPIPE     ? "it has ended"
                        : s->failure == -ECANCELED ? "the run was cancelled"
                        : s->failure == -EMSGSIZE  ? "it sent too much"
                                                   : "what it sent is damaged";
    return hw_fail(err, -EIO, "the sandbox did not hand over its files: %s", cause);
}

static int read_members(hw_outputs *outputs, stream *s, hw_error *err)
{
    HW_AUTO(tar_reader) *tar = archive_read_new();
    if (!tar || archive_read_support_format_tar(tar) != ARCHIVE_OK)
        return hw_fail_memory(err);
    if (archive_read_open(tar, s, NULL, on_read, NULL) != ARCHIVE_OK)
        return explain(s, err);
    for (int64_t left = hw_outputs_max_names(outputs->limits); left > 0; left--) {
        struct archive_entry *header;
        s->header_left = MAX_HEADER_SIZE;
        int status = archive_read_next_header(tar, &header);
        s->header_left = -1;
        if (status == ARCHIVE_EOF)
            return 0;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return explain(s, err);
        int rc = offer(outputs, tar, header, err);
        if (rc < 0)
            return rc;
        if (archive_read_data_skip(tar) != ARCHIVE_OK)
            return explain(s, err);
    }
    return hw_fail(err, -E2BIG, "there are too many files; raise sandbox.files.max_count");
}

void hw_outputs_from_tar(hw_outputs *outputs, hw_next_fn *next, void *source)
{
    const hw_files_config *limits = outputs->limits;
    stream s = {
        .next = next,
        .source = source,
        .bytes_left = limits->max_output_bytes + hw_outputs_max_names(limits) * MEMBER_OVERHEAD,
        .header_left = -1,
    };
    hw_error why;
    if (read_members(outputs, &s, &why) < 0)
        hw_outputs_give_up(outputs, why.message);
}
