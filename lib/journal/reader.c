#include "journal/reader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#define READ_BYTES 65536

hw_reader hw_reader_of(const hw_snapshot *snapshot)
{
    return (hw_reader){ .snapshot = snapshot, .fd = -1, .file = { HW_LIVE_FILE } };
}

void hw_reader_clear(hw_reader *reader)
{
    hw_fd_close(&reader->fd);
    hw_buf_clear(&reader->buffer);
}

static int open_next_file(hw_reader *reader, hw_error *err)
{
    const hw_snapshot *snapshot = reader->snapshot;
    size_t index = reader->next_file++;
    hw_fd_close(&reader->fd);
    reader->offset = reader->line_number = 0;
    if (index == snapshot->rotated_count) {
        reader->file = (hw_file_name){ HW_LIVE_FILE };
        reader->end = snapshot->whole_bytes;
        return 0;
    }
    reader->file = hw_rotated_name(snapshot->rotated[index]);
    int rc =
        hw_journal_dir_open_file(snapshot->folder, reader->file.text, O_RDONLY, &reader->fd, err);
    if (rc == 0 && (reader->end = lseek(reader->fd, 0, SEEK_END)) < 0)
        return hw_fail_errno(err, "cannot read %s", reader->file.text);
    return rc;
}

int hw_reader_seek(hw_reader *reader, int64_t seq, int64_t live_bytes, hw_error *err)
{
    const hw_snapshot *snapshot = reader->snapshot;
    int64_t seq_in_file = live_bytes > 0 ? seq : seq + 1;
    while (reader->next_file < snapshot->rotated_count &&
           snapshot->rotated[reader->next_file] < seq_in_file)
        reader->next_file++;
    /* Pruning may have taken the start off the first file. */
    bool has_moved =
        reader->next_file == 0 && faccessat(snapshot->folder->fd, HW_CHECKPOINT_FILE, F_OK, 0) == 0;
    int rc = open_next_file(reader, err);
    reader->offset = has_moved ? 0 : live_bytes;
    return rc;
}

int hw_reader_confine(hw_reader *reader, size_t file, int64_t start, int64_t end, hw_error *err)
{
    reader->next_file = file;
    reader->is_confined = true;
    int rc = open_next_file(reader, err);
    reader->offset = start;
    reader->end = MIN(reader->end, end);
    return rc;
}

static int fill(hw_reader *reader, hw_error *err)
{
    hw_buf *buffer = &reader->buffer;
    if (reader->consumed > 0)
        hw_buf_drop_front(buffer, reader->consumed);
    reader->consumed = 0;
    size_t wanted = (size_t)MIN(reader->end - reader->offset, READ_BYTES);
    char *room = hw_buf_reserve(buffer, wanted);
    if (!room)
        return hw_fail_memory(err);
    int fd = reader->fd >= 0 ? reader->fd : reader->snapshot->live_fd;
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, room, wanted, reader->offset));
    if (got < 0)
        return hw_fail_errno(err, "cannot read %s", reader->file.text);
    if (got == 0)
        return hw_fail(err, -EIO, "%s shrank while it was being read", reader->file.text);
    hw_buf_resize(buffer, buffer->size + (size_t)got);
    reader->offset += got;
    return 0;
}

static int give(hw_reader *reader, size_t size, bool has_newline)
{
    char *line = reader->buffer.data + reader->consumed;
    line[size] = '\0';
    reader->line = line;
    reader->size = size;
    reader->broken = !has_newline || size > HW_MAX_LINE_BYTES;
    reader->line_number++;
    reader->consumed += size + has_newline;
    return 1;
}

int hw_reader_next(hw_reader *reader, hw_error *err)
{
    for (size_t searched = 0;;) {
        const char *start = hw_buf_text(&reader->buffer) + reader->consumed;
        size_t held = reader->buffer.size - reader->consumed;
        const char *newline = memchr(start + searched, '\n', held - searched);
        if (newline)
            return give(reader, (size_t)(newline - start), true);
        searched = held;

        bool file_done = reader->offset >= reader->end;
        if (held > HW_MAX_LINE_BYTES || (file_done && held > 0))
            return give(reader, held, false);
        if (file_done &&
            (reader->is_confined || reader->next_file > reader->snapshot->rotated_count))
            return 0;
        int rc = file_done ? open_next_file(reader, err) : fill(reader, err);
        if (rc < 0)
            return rc;
    }
}
