/* A program sends the files that it is about to pass to a tool. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/os/file.h"
#include "gate/files/references.h"
#include "run/files/orders.h"

#define BLOCK_SIZE ((size_t)1 << 20)
/* For the next bytes on the pipe. */
#define PATIENCE_MS 10000

typedef struct hw_upload {
    hw_file_orders *orders;
    hw_transfer file;
    int fd;
    hw_hasher *hasher;
    int64_t left;
    bool has_file; /* which goes with it */
} hw_upload;

static void hw_upload_free(hw_upload *upload)
{
    if (!upload)
        return;
    hw_file_orders *orders = upload->orders;
    if (upload->has_file)
        hw_transfers_remove(orders->transfers, &upload->file);
    hw_fd_close(&upload->fd);
    hw_hasher_free(upload->hasher);
    free(upload);
    HW_LOCK(&orders->mutex);
    orders->upload_count--;
}
HW_DEFINE_CLEANUP(hw_upload, hw_upload_free)

void hw_uploads_clear(hw_file_orders *orders)
{
    for (size_t i = 0; i < HW_MOST_UPLOADS; i++)
        hw_upload_free(HW_TAKE(orders->uploads[i]));
}

static hw_upload *upload_new(hw_file_orders *orders)
{
    HW_LOCK(&orders->mutex);
    hw_upload *upload = orders->upload_count < HW_MOST_UPLOADS ? malloc(sizeof *upload) : NULL;
    if (upload) {
        *upload = (hw_upload){ .orders = orders, .fd = -1 };
        orders->upload_count++;
    }
    return upload;
}

static hw_upload *take(hw_file_orders *orders, const hw_file_order *order)
{
    const char *id = hw_json_get_text(order->fields, "id", "");
    HW_LOCK(&orders->mutex);
    for (size_t i = 0; i < HW_MOST_UPLOADS; i++)
        if (orders->uploads[i] && strcmp(orders->uploads[i]->file.id.text, id) == 0)
            return HW_TAKE(orders->uploads[i]);
    return NULL;
}

static void put_back(hw_upload *upload)
{
    hw_file_orders *orders = upload->orders;
    HW_LOCK(&orders->mutex);
    size_t i = 0;
    while (orders->uploads[i])
        i++;
    orders->uploads[i] = upload;
}

/* Takes `taken`. */
static int conclude(hw_upload *taken, hw_json *reply, hw_error *err)
{
    hw_json_put_text(reply, "id", taken->file.id.text);
    if (taken->left > 0) {
        put_back(taken);
        return 0;
    }
    HW_AUTO(hw_upload) *upload = taken;
    int rc = hw_hasher_finish(upload->hasher, &upload->file.sha256, err);
    if (rc == 0)
        rc = hw_transfers_offer(upload->orders->transfers, &upload->file, err);
    if (rc < 0)
        return rc;
    upload->has_file = false;
    hw_json_put(reply, "file", hw_reference_new(&upload->file));
    return 0;
}

int hw_upload_begin(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                    hw_error *err)
{
    const char *name = hw_json_get_text(order->fields, "name", "");
    const char *fault = hw_transfer_name_fault(name);
    int64_t bytes = hw_json_int(hw_json_get(order->fields, "bytes"), -1);
    if (fault || bytes < 0)
        return hw_fail(err, -EINVAL, "its %s %s", fault ? "name" : "size", fault ?: "is missing");
    HW_AUTO(hw_upload) *upload = upload_new(orders);
    if (!upload)
        return hw_fail(err, -EBUSY, "%d other files are being sent", HW_MOST_UPLOADS);
    (void)snprintf(upload->file.name, sizeof upload->file.name, "%s", name);
    upload->left = upload->file.bytes = bytes;
    upload->fd = hw_transfers_create(orders->transfers, &upload->file, err);
    upload->has_file = upload->fd >= 0;
    int rc = upload->fd < 0 ? upload->fd : hw_hasher_new(&upload->hasher, err);
    return rc < 0 ? rc : conclude(HW_TAKE(upload), reply, err);
}

static int store(hw_upload *upload, const char *data, size_t size, hw_error *err)
{
    int rc = hw_fd_write_all(upload->fd, data, size);
    return rc < 0 ? hw_fail(err, rc, "the host cannot store it: %s", strerrordesc_np(-rc)) : 0;
}

static int append(hw_upload *upload, const char *data, size_t size, hw_error *err)
{
    if (size > (size_t)upload->left)
        return hw_fail(err, -EINVAL, "it is larger than was announced");
    int rc = store(upload, data, size, err);
    if (rc < 0)
        return rc;
    hw_hasher_add(upload->hasher, data, size);
    upload->left -= (int64_t)size;
    return 0;
}

static int refuse_unknown(hw_error *err)
{
    return hw_fail(err, -ENOENT, "no such file is being sent");
}

int hw_upload_write(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                    hw_error *err)
{
    HW_AUTO(hw_upload) *upload = take(orders, order);
    HW_AUTO_BUF hw_buf data = { 0 };
    if (!upload)
        return refuse_unknown(err);
    if (!hw_base64_decode(&data, hw_json_get_text(order->fields, "base64", "")))
        return hw_fail(err, -EINVAL, "a part of it is not base64");
    int rc = order->bare ? append(upload, order->bare, order->bare_size, err)
                         : append(upload, data.data, data.size, err);
    return rc < 0 ? rc : conclude(HW_TAKE(upload), reply, err);
}

/* Hashing takes as long as all the rest, so one block is hashed while the next arrives. */
typedef struct block {
    hw_hasher *hasher;
    pthread_t thread;
    bool has_thread;
    size_t size;
    char data[BLOCK_SIZE];
} block;

static void *hash_block(void *argument)
{
    block *b = argument;
    hw_hasher_add(b->hasher, b->data, b->size);
    return NULL;
}

static void await_hash(block *b)
{
    if (b->has_thread)
        pthread_join(b->thread, NULL);
    b->has_thread = false;
}

static int fill(block *b, hw_upload *upload, const hw_transport *socket, hw_error *err)
{
    for (b->size = 0; b->size < BLOCK_SIZE && upload->left > 0;) {
        char *rest = b->data + b->size;
        ssize_t got = hw_socket_read(socket, rest, MIN((size_t)upload->left, BLOCK_SIZE - b->size),
                                     hw_deadline_in(PATIENCE_MS, upload->orders->cancel_fd));
        if (got < 0)
            return hw_fail(err, (int)got, "the rest of it did not come");
        b->size += (size_t)got;
        upload->left -= got;
    }
    return 0;
}

/* Reads on after the host has failed to store it, or the rest would be taken for requests. */
static int drain(hw_upload *upload, const hw_transport *socket, hw_error *err)
{
    HW_AUTO_FREE block *blocks = calloc(2, sizeof *blocks);
    HW_AUTO_BUF hw_buf go_ahead = { 0 };
    hw_buf_add_text(&go_ahead, "{}\n");
    if (!blocks || go_ahead.failed)
        return hw_fail_memory(err);
    int rc = hw_socket_reply(socket, &go_ahead, upload->orders->cancel_fd, err);
    int stored = 0;
    hw_socket_widen(socket, BLOCK_SIZE);
    for (size_t turn = 0; rc == 0 && upload->left > 0; turn ^= 1) {
        block *b = &blocks[turn];
        rc = fill(b, upload, socket, err);
        await_hash(&blocks[turn ^ 1]);
        b->hasher = upload->hasher;
        b->has_thread = hw_thread_start(hash_block, b, &b->thread, NULL) == 0;
        if (!b->has_thread)
            (void)hash_block(b);
        if (rc == 0 && stored == 0)
            stored = store(upload, b->data, b->size, err);
    }
    hw_socket_widen(socket, 0);
    await_hash(&blocks[0]);
    await_hash(&blocks[1]);
    return rc < 0 ? rc : stored;
}

int hw_upload_receive(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                      hw_error *err)
{
    if (!order->socket)
        return hw_fail(err, -EINVAL, "only the socket transport's pipe takes bare bytes");
    HW_AUTO(hw_upload) *upload = take(orders, order);
    int rc = upload ? drain(upload, order->socket, err) : refuse_unknown(err);
    return rc < 0 || !upload ? rc : conclude(HW_TAKE(upload), reply, err);
}

/* One that is under way, or one that is whole and that no call has claimed. */
int hw_upload_abandon(hw_file_orders *orders, const hw_file_order *order, hw_json *reply,
                      hw_error *err)
{
    (void)reply, (void)err;
    hw_upload_free(take(orders, order));
    hw_transfer file;
    if (hw_reference_read(hw_json_get(order->fields, "file"), &file) &&
        hw_transfers_claim(orders->transfers, &file))
        hw_transfers_remove(orders->transfers, &file);
    return 0;
}
