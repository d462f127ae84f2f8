/* A program fetches the files that tools have given it. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "gate/gate.h"
#include "run/files/orders.h"

#define CHUNK_SIZE (INT64_C(768) << 10)
/* As it is read, in base64, in the reply and on its way out. */
#define CHUNK_COPIES 6
/* Of sandbox.files.max_transfer: what a run may hold only because it might be suspended. */
#define RECORDED_PART 2
/* What a file, however small, takes of a tmpfs beyond its size, with its folder. */
#define FILE_OVERHEAD 8192

/* Returns a descriptor, or a negative errno. */
static int open_result(hw_file_orders *orders, const hw_file_order *order, hw_transfer *file,
                       hw_error *err)
{
    (void)snprintf(file->id.text, sizeof file->id, "%s", hw_json_get_text(order->fields, "id", ""));
    HW_AUTO_FD int fd = hw_transfers_open(orders->transfers, file, err);
    return fd < 0 || file->is_result ? hw_fd_take(&fd) : hw_fail(err, -EINVAL, "no tool gave it");
}

/* The host's copy stays only for a program that may run again. */
static void finish(hw_file_orders *orders, const hw_transfer *file)
{
    int64_t limit = orders->sandbox->config->files.max_transfer_bytes / RECORDED_PART;
    hw_recording *recording = orders->recording;
    if (recording && hw_transfers_bytes(orders->transfers) > limit)
        hw_recording_spoil(recording, "its tools have given it too many bytes of files");
    if (!recording || hw_recording_fault(recording))
        hw_transfers_remove(orders->transfers, file);
}

/* 1 if the sandbox has the file already, as after a replay. */
static int admit(hw_file_orders *orders, const hw_transfer *file, hw_error *err)
{
    hw_sandbox_files *has = &orders->sandbox->files;
    int64_t limit = orders->sandbox->config->files.max_transfer_bytes;
    HW_LOCK(&orders->mutex);
    if (hw_json_get(has->results, file->id.text))
        return 1;
    if (hw_json_get(orders->downloads, file->id.text))
        return hw_fail(err, -EALREADY, "it has been fetched before");
    if (has->result_bytes + file->bytes > limit)
        return hw_fail(err, -EFBIG,
                       "with its %s, the sandbox would have over %s of files from tools; "
                       "os.remove() earlier ones, or raise sandbox.files.max_transfer",
                       hw_size_text(file->bytes).text, hw_size_text(limit).text);
    has->results = has->results ?: hw_json_new_object();
    orders->downloads = orders->downloads ?: hw_json_new_object();
    if (!hw_json_add(orders->downloads, file->id.text, hw_json_new_int(0)) ||
        !hw_json_add(has->results, file->id.text, hw_json_new_int(file->bytes + FILE_OVERHEAD)))
        return hw_fail_memory(err);
    has->result_bytes += file->bytes + FILE_OVERHEAD;
    return 0;
}

static bool forget(hw_file_orders *orders, const char *id)
{
    hw_sandbox_files *has = &orders->sandbox->files;
    HW_LOCK(&orders->mutex);
    HW_AUTO(hw_json) *size = hw_json_take(has->results, id);
    has->result_bytes -= hw_json_int(size, 0);
    return size;
}

/* ---- Through a folder that the guest sees read-only, so that nothing in it is hostile ---- */

static char *shared_folder_of(const hw_file_orders *orders, const char *id)
{
    return hw_format("%s/" HW_RESULTS_FOLDER "/%s", orders->sandbox->transport->input_path, id);
}

/* The mode holds whatever the umask. */
static bool make_folder(char *owned)
{
    HW_AUTO_FREE char *path = owned;
    return path && (mkdir(path, 0755) == 0 || errno == EEXIST) && chmod(path, 0755) == 0;
}

static int share_file(const hw_file_orders *orders, const hw_transfer *file, int from_fd,
                      int cancel_fd)
{
    HW_AUTO_FREE char *folder = shared_folder_of(orders, file->id.text);
    HW_AUTO_FREE char *path = folder ? hw_path_join(folder, file->name) : NULL;
    if (!path)
        return -ENOMEM;
    if (!make_folder(shared_folder_of(orders, "")) || !make_folder(strdup(folder)))
        return -errno;
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0)
        return -errno;
    return hw_fd_copy(from_fd, fd, file->bytes, hw_deadline_never(cancel_fd));
}

/* It is emptied first, or a guest that has it open would go on holding the host's memory. */
static void unshare_file(const hw_file_orders *orders, const char *id)
{
    HW_AUTO_FREE char *folder = shared_folder_of(orders, id);
    HW_AUTO(DIR) *listing = folder ? hw_tree_open(AT_FDCWD, folder) : NULL;
    const char *name = listing ? hw_tree_next(listing) : NULL;
    int fd = name ? openat(dirfd(listing), name, O_WRONLY | O_TRUNC | O_CLOEXEC) : -1;
    hw_fd_close(&fd);
    if (folder)
        (void)hw_tree_remove(AT_FDCWD, folder);
}

/* ---- The orders ---- */

/* Claims all of the file, or the next part of it. Gives where that starts, or -1. */
static int64_t advance(hw_file_orders *orders, const hw_transfer *file, int64_t most)
{
    HW_LOCK(&orders->mutex);
    int64_t at = hw_json_int(hw_json_get(orders->downloads, file->id.text), -1);
    if (at >= 0)
        hw_json_put_int(orders->downloads, file->id.text, file->bytes - at > most ? at + most : -1);
    return at;
}

int hw_download_begin(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                      hw_error *err)
{
    hw_transfer file = { 0 };
    HW_AUTO_FD int fd = open_result(orders, order, &file, err);
    int rc = fd < 0 ? fd : admit(orders, &file, err);
    bool is_shared = orders->sandbox->transport->input_path;
    hw_json_put_bool(reply, "ready", rc == 1 || is_shared);
    if (rc != 0 || !is_shared)
        return MIN(rc, 0);
    rc = share_file(orders, &file, fd, orders->cancel_fd);
    (void)advance(orders, &file, INT64_MAX); /* only now may it be released */
    if (rc == 0) {
        finish(orders, &file);
        return 0;
    }
    unshare_file(orders, file.id.text);
    (void)forget(orders, file.id.text);
    return hw_fail(err, rc, "%s",
                   rc == -ENOSPC
                       ? "the host's /dev/shm, or HATCHWAY_RUNTIME_DIR, has no room for it"
                       : strerrordesc_np(-rc));
}

int hw_download_read(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                     hw_error *err)
{
    hw_transfer file = { 0 };
    HW_AUTO_FD int fd = open_result(orders, order, &file, err);
    int64_t most = MIN(CHUNK_SIZE, orders->sandbox->config->max_message_bytes / 2);
    int rc = fd < 0 ? fd
                    : hw_share_await(order->share, CHUNK_COPIES * (size_t)most,
                                     hw_deadline_never(orders->cancel_fd), err);
    if (rc < 0)
        return rc;
    int64_t at = orders->sandbox->transport->input_path ? -1 : advance(orders, &file, most);
    if (at < 0)
        return hw_fail(err, -EINVAL, "it is not being fetched");
    size_t size = (size_t)MIN(most, file.bytes - at);
    HW_AUTO_FREE char *chunk = malloc(size + 1);
    HW_AUTO_BUF hw_buf text = { 0 };
    if (!chunk || pread(fd, chunk, size, at) != (ssize_t)size)
        return hw_fail(err, -EIO, "the host cannot read it");
    hw_base64_encode(&text, chunk, size);
    hw_json_put(reply, "base64", hw_json_adopt_bytes(&text));
    hw_json_put_bool(reply, "ready", file.bytes - at <= most);
    if (file.bytes - at <= most)
        finish(orders, &file);
    return 0;
}

static bool is_whole(hw_file_orders *orders, const char *id)
{
    HW_LOCK(&orders->mutex);
    return hw_json_int(hw_json_get(orders->downloads, id), -1) < 0;
}

int hw_download_release(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                        hw_error *err)
{
    (void)reply, (void)err;
    const char *id = hw_json_get_text(order->fields, "id", "");
    if (!orders->sandbox->transport->input_path)
        (void)forget(orders, id);
    else if (is_whole(orders, id) && forget(orders, id))
        unshare_file(orders, id);
    return 0;
}
