#include "store/transfers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "base/text.h"
#include "config/config.h"

/* Each file is FOLDER/ID/NAME, since a tool often goes by the name. */
#define FOLDER "%s/runs/%s/transfers"
/* The first digit of an id. */
#define OF_ARGUMENT 'a'
#define OF_RESULT 'f'
#define LARGE_FILE (16 << 20)
#define CHUNK_SIZE ((size_t)256 << 10)

typedef struct usage {
    int64_t bytes, count;
} usage;

struct hw_transfers {
    char *folder;
    usage limit;

    pthread_mutex_t mutex; /* guards the rest */
    usage held;
    bool has_measured; /* what an earlier program of the run has left */
    hw_transfer *offered;
    size_t offer_count;
    pthread_t closer; /* of `closing_fd`, unless that is -1 */
    int closing_fd;
};

const char *hw_transfer_name_fault(const char *name)
{
    size_t size = strlen(name);
    if (size == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return "is no file's name";
    if (size > NAME_MAX)
        return "is over 255 bytes long";
    if (hw_utf8_valid_size(name, size) < size)
        return "is not UTF-8";
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c < ' ' || strchr("/\\\x7f", *c))
            return "has a slash, a backslash or a control character";
    return NULL;
}

int hw_transfers_new(const char *dir, const char *run_id, int64_t max_bytes, int64_t max_count,
                     hw_transfers **out, hw_error *err)
{
    HW_AUTO_FREE char *folder = hw_format(FOLDER, dir, run_id);
    hw_transfers *transfers = folder ? malloc(sizeof *transfers) : NULL;
    if (!transfers)
        return hw_fail_memory(err);
    *transfers = (hw_transfers){
        .folder = HW_TAKE(folder),
        .limit = { max_bytes, max_count },
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .closing_fd = -1,
    };
    *out = transfers;
    return 0;
}

static void await_closer(hw_transfers *transfers)
{
    if (transfers->closing_fd >= 0)
        pthread_join(transfers->closer, NULL);
    transfers->closing_fd = -1;
}

void hw_transfers_free(hw_transfers *transfers)
{
    if (!transfers)
        return;
    for (size_t i = 0; i < transfers->offer_count; i++)
        hw_transfers_remove(transfers, &transfers->offered[i]);
    await_closer(transfers);
    free(transfers->offered);
    free(transfers->folder);
    free(transfers);
}

const char *hw_transfers_folder(const hw_transfers *transfers)
{
    return transfers->folder;
}

char *hw_transfers_path(const hw_transfers *transfers, const hw_transfer *file)
{
    return hw_format("%s/%s/%s", transfers->folder, file->id.text, file->name);
}

/* ---- Finding ---- */

static int open_within(const char *folder, hw_transfer *file)
{
    if (strspn(file->id.text, "0123456789abcdef") != sizeof file->id.text - 1)
        return -ENOENT;
    HW_AUTO_FREE char *path = hw_path_join(folder, file->id.text);
    HW_AUTO(DIR) *own = path ? hw_tree_open(AT_FDCWD, path) : NULL;
    const char *name = own ? hw_tree_next(own) : NULL;
    HW_AUTO_FD int fd = name ? openat(dirfd(own), name, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -ENOENT;
    (void)snprintf(file->name, sizeof file->name, "%s", name);
    file->bytes = status.st_size;
    file->is_result = file->id.text[0] == OF_RESULT;
    return hw_fd_take(&fd);
}

int hw_transfers_open(hw_transfers *transfers, hw_transfer *file, hw_error *err)
{
    int fd = open_within(transfers->folder, file);
    return fd < 0 ? hw_fail(err, fd, "the host no longer has the file") : fd;
}

static usage measure(const char *folder)
{
    usage held = { 0 };
    HW_AUTO(DIR) *listing = hw_tree_open(AT_FDCWD, folder);
    for (const char *id; listing && (id = hw_tree_next(listing));) {
        hw_transfer file = { 0 };
        (void)strncat(file.id.text, id, sizeof file.id.text - 1);
        HW_AUTO_FD int fd = open_within(folder, &file);
        held.bytes += file.bytes;
        held.count += fd >= 0;
    }
    return held;
}

/* With the mutex held. */
static usage *usage_of(hw_transfers *transfers)
{
    if (!transfers->has_measured)
        transfers->held = measure(transfers->folder);
    transfers->has_measured = true;
    return &transfers->held;
}

int64_t hw_transfers_bytes(hw_transfers *transfers)
{
    HW_LOCK(&transfers->mutex);
    return usage_of(transfers)->bytes;
}

int64_t hw_run_transfers_measure(const char *dir, const char *run_id)
{
    HW_AUTO_FREE char *folder = hw_format(FOLDER, dir, run_id);
    return folder ? measure(folder).bytes : 0;
}

/* ---- Adding and removing ---- */

static int reserve(hw_transfers *transfers, int64_t bytes, hw_error *err)
{
    HW_LOCK(&transfers->mutex);
    usage *held = usage_of(transfers);
    if (bytes > transfers->limit.bytes - held->bytes)
        return hw_fail(err, -EFBIG,
                       "with its %s, the files of calls would be over %s; "
                       "sandbox.files.max_transfer raises that",
                       hw_size_text(bytes).text, hw_size_text(transfers->limit.bytes).text);
    if (held->count >= transfers->limit.count)
        return hw_fail(err, -EFBIG,
                       "calls would have over %" PRId64
                       " files; sandbox.files.max_count raises that",
                       transfers->limit.count);
    held->bytes += bytes;
    held->count++;
    return 0;
}

/* With the mutex held. */
static void give_back(hw_transfers *transfers, const hw_transfer *file)
{
    usage *held = usage_of(transfers);
    held->bytes -= file->bytes;
    held->count--;
}

static void *close_descriptor(void *fd)
{
    (void)close(*(const int *)fd);
    return NULL;
}

/* With the mutex held. The kernel frees a file at its last close, which no call should wait for. */
static void close_later(hw_transfers *transfers, int fd)
{
    await_closer(transfers);
    transfers->closing_fd = fd;
    if (hw_thread_start(close_descriptor, &transfers->closing_fd, &transfers->closer, NULL) < 0)
        hw_fd_close(&transfers->closing_fd);
}

/* A tool may have moved the file, so its folder says whether it still counts. */
void hw_transfers_remove(hw_transfers *transfers, const hw_transfer *file)
{
    HW_AUTO_FREE char *own = hw_path_join(transfers->folder, file->id.text);
    HW_LOCK(&transfers->mutex);
    if (!own || !file->id.text[0] || access(own, F_OK) < 0)
        return;
    give_back(transfers, file);
    hw_transfer found = { .id = file->id };
    int fd = file->bytes >= LARGE_FILE ? open_within(transfers->folder, &found) : -1;
    (void)hw_tree_remove(AT_FDCWD, own);
    if (fd >= 0)
        close_later(transfers, fd);
}

/* The state folder's path is no business of the program's, which will be told. */
static int undo(hw_transfers *transfers, const hw_transfer *file, int rc, hw_error *err)
{
    HW_AUTO_FREE char *own = hw_path_join(transfers->folder, file->id.text);
    if (own)
        (void)hw_tree_remove(AT_FDCWD, own);
    HW_LOCK(&transfers->mutex);
    give_back(transfers, file);
    return hw_fail(err, rc, "the host cannot store it: %s",
                   rc == -ENODATA ? "it has shrunk" : strerrordesc_np(-rc));
}

/* `from` may be NULL. */
static int add(hw_transfers *transfers, hw_transfer *file, const char *from, hw_error *err)
{
    int rc = file->id.text[0] ? 0 : hw_id_new(&file->id, err);
    file->id.text[0] = file->is_result ? OF_RESULT : OF_ARGUMENT;
    if (rc == 0)
        rc = reserve(transfers, file->bytes, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *own = hw_path_join(transfers->folder, file->id.text);
    HW_AUTO_FREE char *path = hw_transfers_path(transfers, file);
    rc = own && path ? hw_dir_create(own, NULL) : -ENOMEM;
    if (rc < 0 || !path)
        return undo(transfers, file, rc, err);
    if (from && (rename(from, path) < 0 || chmod(path, 0600) < 0))
        return undo(transfers, file, -errno, err);
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (from ? 0 : O_CREAT | O_EXCL), 0600);
    if (fd < 0)
        return undo(transfers, file, -errno, err);
    if (!from && file->bytes >= LARGE_FILE) /* it is then written a quarter faster */
        (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, file->bytes);
    return fd;
}

int hw_transfers_create(hw_transfers *transfers, hw_transfer *file, hw_error *err)
{
    return add(transfers, file, NULL, err);
}

int hw_transfers_move(hw_transfers *transfers, hw_transfer *file, const char *from, hw_error *err)
{
    return add(transfers, file, from, err);
}

int hw_transfers_copy(hw_transfers *transfers, hw_transfer *file, int from_fd, hw_deadline deadline,
                      hw_error *err)
{
    HW_AUTO_FD int fd = add(transfers, file, NULL, err);
    if (fd < 0)
        return fd;
    int rc = hw_fd_copy(from_fd, fd, file->bytes, deadline);
    return rc < 0 ? undo(transfers, file, rc, err) : hw_fd_take(&fd);
}

void hw_run_transfers_remove(const char *dir, const char *run_id)
{
    HW_AUTO_FREE char *folder = hw_format(FOLDER, dir, run_id);
    if (folder)
        (void)hw_tree_remove(AT_FDCWD, folder);
}

/* ---- Uploads ---- */

int hw_transfers_offer(hw_transfers *transfers, const hw_transfer *file, hw_error *err)
{
    HW_LOCK(&transfers->mutex);
    hw_transfer *more = reallocarray(transfers->offered, transfers->offer_count + 1, sizeof *more);
    if (!more)
        return hw_fail_memory(err);
    more[transfers->offer_count++] = *file;
    transfers->offered = more;
    return 0;
}

bool hw_transfers_claim(hw_transfers *transfers, hw_transfer *file)
{
    HW_LOCK(&transfers->mutex);
    for (size_t i = 0; i < transfers->offer_count; i++) {
        hw_transfer *offer = &transfers->offered[i];
        if (offer->bytes != file->bytes || strcmp(offer->sha256.hex, file->sha256.hex) != 0 ||
            strcmp(offer->name, file->name) != 0)
            continue;
        file->id = offer->id;
        *offer = transfers->offered[--transfers->offer_count];
        return true;
    }
    return false;
}

int hw_transfer_digest(hw_transfer *file, int fd, hw_error *err)
{
    HW_AUTO(hw_hasher) *hasher = NULL;
    HW_AUTO_FREE char *chunk = malloc(CHUNK_SIZE);
    int rc = chunk ? hw_hasher_new(&hasher, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    ssize_t got = 0;
    for (off_t at = 0; (got = pread(fd, chunk, CHUNK_SIZE, at)) > 0; at += got)
        hw_hasher_add(hasher, chunk, (size_t)got);
    return got < 0 ? hw_fail_errno(err, "cannot read %s", file->name)
                   : hw_hasher_finish(hasher, &file->sha256, err);
}
