#include "agent/spool.h"

#include <fcntl.h>

#include "base/os/file.h"
#include "config/config.h"

typedef struct spool {
    hw_sink sink;
    int fd;         /* the contents, one after another */
    hw_json *index; /* path: {"mode", "at", "size"} */
    int64_t held, limit;
} spool;

static int64_t member(const hw_json *item, const char *key)
{
    return hw_json_int(hw_json_get(item, key), 0);
}

static void forget(spool *s, const char *path)
{
    HW_AUTO(hw_json) *item = hw_json_take(s->index, path);
    s->held -= member(item, "size");
    if (member(item, "size") > 0)
        (void)fallocate(s->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, member(item, "at"),
                        member(item, "size"));
}

static int add(hw_sink *sink, const hw_entry *entry, hw_error *err)
{
    spool *s = (spool *)sink;
    int64_t size = S_ISDIR(entry->mode) ? 0 : entry->size;
    forget(s, entry->path);
    if (size > s->limit - s->held)
        return hw_fail(err, -ENOSPC,
                       "the task's files are over %s; sandbox.files.max_output "
                       "raises that",
                       hw_size_text(s->limit).text);
    off_t at = lseek(s->fd, 0, SEEK_END);
    int rc = size > 0 ? hw_entry_copy(entry, hw_write_descriptor, &s->fd, err) : 0;
    if (rc < 0)
        return rc;
    s->held += size;
    hw_json *item = hw_json_add(s->index, entry->path, hw_json_new_object());
    hw_json_put_int(item, "mode", entry->mode);
    hw_json_put_int(item, "at", at);
    hw_json_put_int(item, "size", size);
    return 0;
}

static void destroy(hw_sink *sink)
{
    spool *s = (spool *)sink;
    hw_fd_close(&s->fd);
    hw_json_free(s->index);
    free(s);
}

int hw_spool_new(int64_t limit, hw_sink **out, hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    int rc = hw_file_open_spool(&fd, err);
    if (rc < 0)
        return hw_wrap(err, rc, "cannot make room for the task's files");
    spool *s = malloc(sizeof *s);
    if (!s)
        return hw_fail_memory(err);
    *s = (spool){
        .sink = { .add = add, .destroy = destroy },
        .fd = hw_fd_take(&fd),
        .index = hw_json_new_object(),
        .limit = limit,
    };
    *out = &s->sink;
    return 0;
}

void hw_spool_empty(hw_sink *sink)
{
    spool *s = (spool *)sink;
    while (s && hw_json_first(s->index))
        forget(s, hw_json_key(hw_json_first(s->index)));
}

void hw_spool_drop(hw_sink *sink, const char *path)
{
    if (sink)
        forget((spool *)sink, path);
}

static int pass_on(spool *s, const hw_json *item, hw_sink *destination, hw_error *err)
{
    hw_entry entry = {
        .path = hw_json_key(item),
        .mode = (mode_t)member(item, "mode"),
        .size = member(item, "size"),
        .read = hw_read_descriptor,
        .source = &s->fd,
    };
    if (lseek(s->fd, member(item, "at"), SEEK_SET) < 0)
        return hw_fail_errno(err, "cannot read back %s", entry.path);
    return destination->add(destination, &entry, err);
}

int hw_spool_unload(hw_sink *sink, hw_sink *destination, hw_json *left_out, hw_error *err)
{
    spool *s = (spool *)sink;
    if (!hw_json_is_whole(s->index))
        return hw_fail_memory(err);
    int first = 0;
    bool broken = false;
    hw_error why;
    HW_JSON_EACH (item, s->index) {
        int rc = broken ? first : pass_on(s, item, destination, &why);
        if (rc == 0)
            continue;
        broken |= rc != -EEXIST;
        if (first == 0)
            first = hw_fail(err, rc, "%s: %s", hw_json_key(item), why.message);
        hw_json *row = hw_json_append(left_out, hw_json_new_object());
        hw_json_put_text(row, "path", hw_json_key(item));
        hw_json_put_text(row, "reason", why.message);
    }
    return first < 0 || !destination->finish ? first : destination->finish(destination, err);
}
