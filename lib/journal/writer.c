#include "journal/writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/os/file.h"

#define NEXT_FILE ".journal.next"
/* Room is taken this far ahead, so that few appends need to ask for it. */
#define ROOM_STEP_BYTES (256 * 1024)

hw_writer hw_writer_of(const hw_journal_dir *folder, const hw_keys *keys, int64_t file_bytes)
{
    return (hw_writer){ .folder = folder,
                        .keys = keys,
                        .file_bytes = file_bytes,
                        .files = HW_SNAPSHOT_INIT,
                        .head_fd = -1 };
}

void hw_writer_clear(hw_writer *writer)
{
    hw_snapshot_clear(&writer->files);
    hw_fd_close(&writer->head_fd);
}

bool hw_writer_is_damaged(const hw_writer *writer)
{
    return writer->files.torn_bytes > 0 || writer->lost.seq > 0;
}

static int write_at(int fd, const hw_buf *text, int64_t offset)
{
    for (size_t done = 0; done < text->size;) {
        ssize_t put = TEMP_FAILURE_RETRY(
            pwrite(fd, text->data + done, text->size - done, offset + (int64_t)done));
        if (put < 0)
            return -errno;
        done += (size_t)put;
    }
    return 0;
}

static int fail_write(const hw_writer *writer, int code, hw_error *err)
{
    const char *path = writer->folder->path;
    if (code == -ENOSPC || code == -EDQUOT || code == -EFBIG)
        return hw_fail(err, -ENOSPC,
                       "no space is left for the journal in %s; free some on that disk, or set "
                       "HATCHWAY_STATE_DIR to another",
                       path);
    errno = -code;
    return hw_fail_errno(err, "cannot write the journal in %s", path);
}

/* ---- Room on the disk ---- */

static int allocate(int fd, int64_t start, int64_t end)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)end > limit.rlim_cur)
        return -EFBIG;
    if (end <= start ||
        TEMP_FAILURE_RETRY(fallocate(fd, FALLOC_FL_KEEP_SIZE, start, end - start)) == 0)
        return 0;
    if (errno != EOPNOTSUPP)
        return -errno;
    /* This file system sets nothing aside. The next best is to stop before it is full. */
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0)
        return -errno;
    return disk.f_bavail * disk.f_frsize < (uint64_t)(end - start) ? -ENOSPC : 0;
}

static int make_room(hw_writer *writer, int64_t bytes)
{
    int64_t start = writer->files.whole_bytes;
    int64_t end = start + bytes;
    if (end <= writer->room_end)
        return 0;
    if (allocate(writer->files.live_fd, start, end + ROOM_STEP_BYTES) == 0) {
        writer->room_end = end + ROOM_STEP_BYTES;
        return 0;
    }
    return allocate(writer->files.live_fd, start, end);
}

/* Drops what follows the last whole line. That also frees the promised room, so take it again. */
static void trim(hw_writer *writer)
{
    writer->room_end = 0;
    if (ftruncate(writer->files.live_fd, writer->files.whole_bytes) < 0)
        writer->current = false; /* the next append finds a torn line */
    (void)make_room(writer, writer->files.head.owed_bytes);
}

/* ---- Files ---- */

/* Once this has renamed the live file, the journal is whole with or without a new one. */
static int retire_live_file(hw_writer *writer)
{
    hw_snapshot *files = &writer->files;
    int folder = writer->folder->fd;
    /* A later sync covers only the new file, and must not leave a gap in the chain before it. */
    if (ftruncate(files->live_fd, files->whole_bytes) < 0 || fdatasync(files->live_fd) < 0 ||
        renameat(folder, HW_LIVE_FILE, folder, hw_rotated_name(files->head.last.seq).text) < 0)
        return -errno;
    return 0;
}

static int begin_file(hw_writer *writer, hw_error *err)
{
    hw_snapshot *files = &writer->files;
    int folder = writer->folder->fd;
    HW_AUTO_FD int fd = -1;
    int rc =
        hw_journal_dir_open_file(writer->folder, NEXT_FILE, O_RDWR | O_CREAT | O_TRUNC, &fd, err);
    if (rc < 0)
        return rc;
    /* Promises move to the new file before the old one gives up its room. */
    rc = allocate(fd, 0, files->head.owed_bytes);
    if (rc == 0 && files->live_fd >= 0)
        rc = retire_live_file(writer);
    struct stat status;
    if (rc < 0 || renameat(folder, NEXT_FILE, folder, HW_LIVE_FILE) < 0 || fstat(fd, &status) < 0)
        return fail_write(writer, rc < 0 ? rc : -errno, err);
    hw_fd_close(&files->live_fd);
    files->live_fd = hw_fd_take(&fd);
    files->live_inode = status.st_ino;
    files->whole_bytes = writer->room_end = 0;
    return hw_journal_dir_sync(writer->folder, err);
}

/* The head exists before the first record does, so a journal without one has been tampered with. */
static int create_head(const hw_writer *writer, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(writer->folder->path, HW_HEAD_FILE);
    HW_AUTO_BUF hw_buf text = { 0 };
    /* It belongs to a journal that was moved away. */
    (void)renameat(writer->folder->fd, HW_CHECKPOINT_FILE, writer->folder->fd,
                   HW_CHECKPOINT_FILE ".old");
    int rc =
        path ? hw_head_format(&writer->files.head, writer->keys, &text, err) : hw_fail_memory(err);
    return rc < 0 ? rc : hw_file_replace(path, text.data, text.size, err);
}

static int load(hw_writer *writer, hw_error *err)
{
    hw_head *head = &writer->files.head;
    hw_link last = { 0 };
    hw_fd_close(&writer->head_fd);
    int rc = hw_snapshot_take(&writer->files, writer->folder, writer->keys, O_RDWR, err);
    if (rc == 0 && head->is_signed)
        return hw_fail(err, -EINVAL, "%s is an export; set HATCHWAY_STATE_DIR to another folder",
                       writer->folder->path);
    if (rc == 0)
        rc = hw_snapshot_find_end(&writer->files, writer->keys, &last, err);
    if (rc < 0)
        return rc;

    writer->lost = last.seq < head->last.seq ? head->last : hw_link_origin();
    head->last = last;
    head->boot = hw_boot_id_now();
    /* What another key's head says must not come to stand under our MAC. */
    if (head->proof != HW_PROOF_GOOD) {
        head->owed_bytes = 0;
        head->synced_seq = last.seq;
    }
    if (!head->present)
        rc = create_head(writer, err);
    if (rc == 0)
        rc =
            hw_journal_dir_open_file(writer->folder, HW_HEAD_FILE, O_WRONLY, &writer->head_fd, err);
    return rc == 0 && writer->files.live_fd < 0 ? begin_file(writer, err) : rc;
}

int hw_writer_catch_up(hw_writer *writer, hw_error *err)
{
    struct stat status;
    bool same_file = fstatat(writer->folder->fd, HW_LIVE_FILE, &status, 0) == 0 &&
                     status.st_ino == writer->files.live_inode;
    /* Another process that trimmed the file has freed our room with it. */
    if (!same_file || status.st_blocks * S_BLKSIZE < writer->room_end)
        writer->room_end = 0;
    /* Lines are only ever added, so a file of the same size still ends in the same record. */
    if (writer->current && same_file && status.st_size == writer->files.whole_bytes &&
        !hw_writer_is_damaged(writer))
        return 0;
    int rc = load(writer, err);
    writer->current = rc == 0;
    return rc;
}

/* ---- Appending ---- */

static int rotate_if_due(hw_writer *writer, const hw_append *append, hw_error *err)
{
    /* A promised record must not depend on the room for a new file. */
    if (writer->files.whole_bytes < writer->file_bytes || append->promise_bytes < 0 ||
        hw_writer_is_damaged(writer))
        return 0;
    int rc = begin_file(writer, err);
    if (rc < 0)
        writer->current = false;
    return rc;
}

static int put_line(hw_writer *writer, const hw_buf *line, bool durable)
{
    hw_snapshot *files = &writer->files;
    int rc = write_at(files->live_fd, line, files->whole_bytes);
    if (rc == 0 && durable && fdatasync(files->live_fd) < 0)
        rc = -errno;
    if (rc == 0)
        files->whole_bytes += (int64_t)line->size;
    if (rc < 0 || files->torn_bytes > 0)
        trim(writer);
    files->torn_bytes = 0;
    return rc;
}

/* The record stands whatever happens here: a head that lags is what any crash may leave. */
static void store_head(const hw_writer *writer)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    if (hw_head_format(&writer->files.head, writer->keys, &text, NULL) == 0)
        (void)write_at(writer->head_fd, &text, 0);
}

int hw_writer_append(hw_writer *writer, const hw_append *append, hw_error *err)
{
    hw_head *head = &writer->files.head;
    hw_link link = { .seq = head->last.seq + 1 };
    HW_AUTO_BUF hw_buf line = { 0 };
    int rc = hw_record_format(&append->entry, &head->last, writer->keys, &line, err);
    if (rc == 0)
        rc = hw_sha256(line.data, line.size, &link.hash, err);
    if (rc == 0)
        rc = rotate_if_due(writer, append, err);
    if (rc < 0)
        return rc;
    hw_buf_add_char(&line, '\n');

    int64_t owed_bytes = MAX(head->owed_bytes + append->promise_bytes, 0);
    rc = line.failed ? -ENOMEM : make_room(writer, (int64_t)line.size + owed_bytes);
    if (rc == 0)
        rc = put_line(writer, &line, append->durable);
    if (rc < 0)
        return fail_write(writer, rc, err);

    writer->lost = hw_link_origin();
    head->last = link;
    head->owed_bytes = owed_bytes;
    if (append->durable)
        head->synced_seq = link.seq;
    store_head(writer);
    return 0;
}
