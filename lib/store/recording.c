/* An entry is a line with its kind, index, ledger id, size and key, then its text on a line. */
#include "store/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/os/file.h"

#define KEPT_IN_MEMORY ((size_t)256 << 10)
#define LARGEST_RECORDING ((size_t)64 << 20)
/* All of it goes to the next sandbox in one message. */
#define LARGEST_CLOCK ((size_t)8 << 20)
#define LONGEST_HEAD 160

static void forget(hw_recording *recording)
{
    hw_fd_close(&recording->fd);
    hw_buf_clear(&recording->tail);
    recording->size = recording->clock_size = 0;
}

void hw_recording_clear(hw_recording *recording)
{
    HW_LOCK(&recording->mutex);
    forget(recording);
    recording->fault = NULL;
}

static void spoil(hw_recording *recording, const char *why)
{
    recording->fault = recording->fault ?: why;
    forget(recording);
}

void hw_recording_spoil(hw_recording *recording, const char *why)
{
    HW_LOCK(&recording->mutex);
    spoil(recording, why);
}

/* A large text goes straight to the file, so that it is not held once more. */
static bool append(hw_recording *recording, const char *text, size_t size)
{
    hw_buf *tail = &recording->tail;
    recording->size += size;
    if (tail->size + size <= KEPT_IN_MEMORY) {
        hw_buf_add(tail, text, size);
        return !tail->failed;
    }
    if ((recording->fd < 0 && hw_file_open_spool(&recording->fd, NULL) < 0) ||
        hw_fd_write_all(recording->fd, tail->data, tail->size) < 0)
        return false;
    hw_buf_clear(tail);
    return hw_fd_write_all(recording->fd, text, size) == 0;
}

static size_t write_head(char head[LONGEST_HEAD], const hw_recorded *entry)
{
    return (size_t)snprintf(head, LONGEST_HEAD, "%c %" PRId64 " %" PRId64 " %zu %s\n", entry->kind,
                            entry->index, entry->ledger_id, entry->size, entry->key.hex);
}

void hw_recorded_write(hw_buf *out, const hw_recorded *entry)
{
    char head[LONGEST_HEAD];
    hw_buf_add(out, head, write_head(head, entry));
    hw_buf_add(out, entry->text, entry->size);
    hw_buf_add_char(out, '\n');
}

void hw_recording_add(hw_recording *recording, const hw_recorded *entry)
{
    char head[LONGEST_HEAD];
    size_t size = write_head(head, entry);
    HW_LOCK(&recording->mutex);
    if (recording->fault)
        return;
    recording->clock_size += entry->kind == HW_RECORDED_CLOCK ? entry->size : 0;
    if (recording->size + entry->size > LARGEST_RECORDING)
        spoil(recording, "its calls have returned over 64MiB");
    else if (recording->clock_size > LARGEST_CLOCK)
        spoil(recording, "it has read the clock too often");
    else if (!entry->text || !append(recording, head, size) ||
             !append(recording, entry->text, entry->size) || !append(recording, "\n", 1))
        spoil(recording, "there was no room to record its calls");
}

const char *hw_recording_fault(hw_recording *recording)
{
    HW_LOCK(&recording->mutex);
    return recording->fault;
}

size_t hw_recording_size(hw_recording *recording)
{
    HW_LOCK(&recording->mutex);
    return recording->size;
}

const char *hw_recording_text(const hw_recording *recording)
{
    return recording->fd < 0 ? hw_buf_text(&recording->tail) : NULL;
}

int hw_recording_write(const hw_recording *recording, int fd, hw_error *err)
{
    const hw_buf *tail = &recording->tail;
    off_t end = (off_t)(recording->size - tail->size);
    for (off_t at = 0; at < end;)
        if (sendfile(fd, recording->fd, &at, (size_t)(end - at)) <= 0)
            return hw_fail_errno(err, "cannot store the run's calls");
    errno = -hw_fd_write_all(fd, tail->data, tail->size);
    return errno ? hw_fail_errno(err, "cannot store the run's calls") : 0;
}

void hw_recording_copy(const hw_recording *recording, size_t offset, hw_buf *out)
{
    const hw_buf *tail = &recording->tail;
    size_t end = recording->size - tail->size;
    if (offset < end) {
        char *room = hw_buf_reserve(out, end - offset);
        if (room &&
            pread(recording->fd, room, end - offset, (off_t)offset) == (ssize_t)(end - offset))
            hw_buf_resize(out, out->size + end - offset);
        else
            out->failed = true;
    }
    size_t skipped = MIN(MAX(offset, end) - end, tail->size);
    hw_buf_add(out, hw_buf_text(tail) + skipped, tail->size - skipped);
}

/* ---- Reading ---- */

bool hw_recorded_next(hw_recorded_span *span, hw_recorded *out)
{
    const char *end = span->size ? memchr(span->text, '\n', MIN(span->size, LONGEST_HEAD)) : NULL;
    if (!end || end == span->text)
        return false;
    char head[LONGEST_HEAD] = "";
    memcpy(head, span->text, (size_t)(end - span->text));
    char *at = head + 1;
    hw_recorded entry = { .kind = (hw_recorded_kind)head[0], .text = end + 1 };
    entry.index = strtoll(at, &at, 10);
    entry.ledger_id = strtoll(at, &at, 10);
    entry.size = strtoull(at, &at, 10);
    (void)snprintf(entry.key.hex, sizeof entry.key.hex, "%.64s", at + (*at == ' '));
    size_t left = span->size - (size_t)(entry.text - span->text);
    if (entry.size >= left)
        return false;
    *span = (hw_recorded_span){ entry.text + entry.size + 1, left - entry.size - 1 };
    *out = entry;
    return true;
}

void hw_recording_extend(hw_recording *recording, hw_recorded_span stored)
{
    for (hw_recorded entry; hw_recorded_next(&stored, &entry);)
        hw_recording_add(recording, &entry);
}

void hw_recording_restore(hw_recording *recording, hw_recorded_span stored)
{
    hw_recording_clear(recording);
    hw_recording_extend(recording, stored);
}

bool hw_recorded_next_step(hw_recorded_span *span, hw_recorded_span *entries, hw_recorded *step)
{
    hw_recorded_span rest = *span;
    for (const char *start = rest.text; hw_recorded_next(&rest, step); start = rest.text) {
        if (step->kind != HW_RECORDED_STEP)
            continue;
        *entries = (hw_recorded_span){ span->text, (size_t)(start - span->text) };
        *span = rest;
        return true;
    }
    return false;
}
