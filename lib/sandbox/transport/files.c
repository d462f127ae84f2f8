#include "sandbox/transport/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/tree.h"
#include "sandbox/transport/folder.h"
#include "sandbox/transport/responses.h"

#define MAX_QUEUED 1024
#define RESPONSES_IN_FLIGHT 4
#define SPARE_RESPONSE_BYTES (64 << 20)
#define ACK_PREFIX ".ack-"
/* The guest removes this as it starts, which proves that it sees the folder and may write to it. */
#define PROOF ".proof"

typedef struct files {
    hw_transport base;
    const hw_sandbox_config *config;
    hw_folder folder;
    hw_mount mounts[HW_FOLDER_PART_COUNT];
    int requests_fd; /* taken before the guest started */
    hw_responses responses;
    unsigned long set_aside;

    hw_watcher *watcher;
    hw_watch watch;
    void (*notify)(void *); /* NULL unless listening */
    void *listener;

    pthread_mutex_t mutex; /* guards the rest */
    char *queue[MAX_QUEUED];
    size_t head, queued;
    bool must_rescan;
    bool admitting;
} files;

static void equip(hw_transport *transport, hw_container_spec *spec)
{
    files *self = (files *)transport;
    char *const *parts = self->folder.parts;
    /* As a mount point, .hatch can be neither renamed nor removed. */
    self->mounts[0] = (hw_mount){ parts[HW_FOLDER_WORKSPACE], "/workspace", false };
    self->mounts[1] = (hw_mount){ parts[HW_FOLDER_HATCH], "/workspace/.hatch", true };
    self->mounts[2] = (hw_mount){ parts[HW_FOLDER_REQUESTS], "/workspace/.hatch/requests", false };
    self->mounts[3] = (hw_mount){ parts[HW_FOLDER_HOSTS], "/etc/hosts", true };
    self->mounts[4] = (hw_mount){ parts[HW_FOLDER_INPUT], "/workspace/input", true };
    spec->mounts = self->mounts;
    spec->mount_count = HW_COUNT(self->mounts);
    spec->uid = self->folder.uid;
    spec->gid = self->folder.gid;
}

static int check_proof(hw_transport *transport, hw_container *container, hw_error *err)
{
    (void)container;
    if (faccessat(((files *)transport)->requests_fd, PROOF, F_OK, 0) == 0)
        return hw_fail(err, -EXDEV,
                       "the container does not see the host's folder, or may not write to it");
    return 0;
}

static void describe(const hw_transport *transport, hw_json *protections)
{
    const hw_folder *folder = &((const files *)transport)->folder;
    char user[64];
    (void)snprintf(user, sizeof user, "%u:%u%s", folder->uid, folder->gid,
                   folder->uid == geteuid() ? " (the operator's)" : "");
    hw_json_put_text(protections, "user", user);
    hw_json_put_text(protections, "workspace", folder->has_own_size ? "own size" : "memory limit");
}

static void enqueue(files *self, const char *name)
{
    char *copy = name && self->queued < MAX_QUEUED ? strdup(name) : NULL;
    if (copy)
        self->queue[(self->head + self->queued++) % MAX_QUEUED] = copy;
    else
        self->must_rescan = true;
}

static bool is_staged(const char *name)
{
    return name[0] == '.';
}

static void on_arrival(void *context, const char *name)
{
    files *self = context;
    /* Heeded at once: every worker may be waiting for the room that this frees. */
    if (name && strncmp(name, ACK_PREFIX, strlen(ACK_PREFIX)) == 0) {
        (void)unlinkat(self->requests_fd, name, 0);
        (void)hw_responses_drop(&self->responses, name + strlen(ACK_PREFIX));
    }
    if (name && is_staged(name))
        return;
    pthread_mutex_lock(&self->mutex);
    enqueue(self, name);
    pthread_mutex_unlock(&self->mutex);
    self->notify(self->listener);
}

static void rescan(files *self)
{
    self->must_rescan = false;
    HW_AUTO(DIR) *folder = hw_tree_open(self->requests_fd, ".");
    for (const char *name; folder && !self->must_rescan && (name = hw_tree_next(folder));)
        if (!is_staged(name))
            enqueue(self, name);
    /* Otherwise a guest that kept its folder full could keep a finished step open. */
    self->must_rescan &= self->admitting;
}

static void set_admitting(files *self, bool admitting)
{
    hw_responses_hurry(&self->responses, !admitting);
    HW_LOCK(&self->mutex);
    self->admitting = admitting;
    self->must_rescan = true;
}

static int start_listening(hw_transport *transport, void (*notify)(void *), void *listener,
                           hw_error *err)
{
    files *self = (files *)transport;
    self->notify = notify;
    self->listener = listener;
    self->watch = (hw_watch){ .on_arrival = on_arrival, .context = self };
    set_admitting(self, true);
    int rc =
        hw_watcher_add(self->watcher, self->folder.parts[HW_FOLDER_REQUESTS], &self->watch, err);
    if (rc < 0)
        self->notify = NULL;
    return rc;
}

static void stop_listening(hw_transport *transport)
{
    files *self = (files *)transport;
    if (!self->notify)
        return;
    hw_watcher_remove(self->watcher, &self->watch);
    self->notify = NULL;
    set_admitting(self, false);
}

static char *dequeue(files *self, bool *more)
{
    HW_LOCK(&self->mutex);
    if (self->queued == 0 && self->must_rescan)
        rescan(self);
    char *name = NULL;
    if (self->queued > 0) {
        name = self->queue[self->head];
        self->head = (self->head + 1) % MAX_QUEUED;
        self->queued--;
    }
    *more = self->queued > 0 || self->must_rescan;
    return name;
}

/* Takes a request out of the guest's folder, so that it can never be read a second time. */
static bool claim(files *self, const char *name)
{
    if (unlinkat(self->requests_fd, name, 0) == 0)
        return true;
    /* A folder may be of any depth. It can wait for the sandbox's end, under a staged name. */
    char aside[32];
    (void)snprintf(aside, sizeof aside, ".refused-%lu", self->set_aside++);
    return renameat(self->requests_fd, name, self->requests_fd, aside) == 0;
}

static int read_request(const files *self, int fd, hw_request *request)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return hw_fail(&request->why, -EINVAL, "the request is not a readable, regular file");

    int rc = 0;
    int64_t limit = self->config->max_message_bytes;
    if (status.st_size > limit) {
        rc = hw_request_refuse_size(request, limit);
    } else if (hw_share_await(&request->share, (size_t)status.st_size, request->patience,
                              &request->why) < 0) {
        rc = -ENOMEM;
    } else {
        char *room = hw_buf_reserve(&request->body, (size_t)status.st_size);
        ssize_t got = room ? pread(fd, room, (size_t)status.st_size, 0) : -1;
        if (got < 0)
            rc = hw_fail_errno(&request->why, "the request cannot be read");
        else
            hw_buf_resize(&request->body, (size_t)got);
    }
    /* runsc keeps unlinked files open, which would pin their contents in the host's memory. */
    if (status.st_size > HW_HARMLESS_FILE_SIZE && ftruncate(fd, 0) < 0 && rc == 0)
        rc = hw_fail_errno(&request->why, "the request cannot be emptied");
    return rc;
}

static bool take(hw_transport *transport, hw_request *request, bool *more)
{
    files *self = (files *)transport;
    HW_AUTO_FREE char *name = dequeue(self, more);
    if (!name)
        return false;
    /* The name is one component. O_NONBLOCK: a FIFO or a lease must not make us wait. */
    HW_AUTO_FD int fd =
        openat(self->requests_fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int cause = fd < 0 ? errno : 0;
    if (cause == ENOENT)
        return false;

    bool claimed = claim(self, name);
    /* A name can be queued twice. To refuse it now would be to answer a call that is under way. */
    if (!claimed && errno == ENOENT)
        return false;
    request->unreadable = read_request(self, fd, request) < 0 || !claimed;
    if (!claimed)
        hw_error_set(&request->why, "the request cannot be removed from its folder");
    else if (cause == EMFILE || cause == ENFILE)
        hw_error_set(&request->why, "the host cannot open the request: %s", strerrordesc_np(cause));
    request->unreadable |= hw_request_set_id(request, name, strlen(name)) < 0;
    return true;
}

static int reply(hw_transport *transport, const char *id, const hw_buf *body, hw_error *err)
{
    return hw_responses_write(&((files *)transport)->responses, id, body, err);
}

static bool acknowledge(hw_transport *transport, const char *id)
{
    return hw_responses_drop(&((files *)transport)->responses, id);
}

static int destroy(hw_transport *transport, hw_error *err)
{
    HW_AUTO_FREE files *self = (files *)transport;
    stop_listening(transport);
    for (size_t i = 0; i < self->queued; i++)
        free(self->queue[(self->head + i) % MAX_QUEUED]);
    hw_responses_clear(&self->responses);
    hw_fd_close(&self->requests_fd);
    return hw_folder_remove(&self->folder, err);
}

static const hw_transport_ops ops = {
    .name = "files",
    .equip = equip,
    .connect = check_proof,
    .describe = describe,
    .listen = start_listening,
    .stop_listening = stop_listening,
    .take = take,
    .reply = reply,
    .acknowledge = acknowledge,
    .destroy = destroy,
};

static int open_folders(files *self, hw_error *err)
{
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    self->requests_fd = open(self->folder.parts[HW_FOLDER_REQUESTS], flags);
    self->responses.folder_fd = openat(self->folder.fd, "hatch/responses", flags);
    if (self->requests_fd < 0 || self->responses.folder_fd < 0 ||
        mknodat(self->requests_fd, PROOF, S_IFREG | 0644, 0) < 0)
        return hw_fail_errno(err, "cannot open %s", self->folder.path);
    return 0;
}

int hw_files_new(const char *sandbox_name, const hw_sandbox_config *config, hw_watcher *watcher,
                 hw_transport **out, hw_error *err)
{
    files *self = calloc(1, sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    self->base.ops = &ops;
    self->config = config;
    self->watcher = watcher;
    self->requests_fd = -1;
    pthread_mutex_init(&self->mutex, NULL);
    hw_responses_init(&self->responses, -1,
                      RESPONSES_IN_FLIGHT * (size_t)config->max_message_bytes +
                          SPARE_RESPONSE_BYTES);

    int rc = hw_folder_create(&self->folder, sandbox_name, config, err);
    self->base.workspace_path = self->folder.parts[HW_FOLDER_WORKSPACE];
    self->base.input_path = self->folder.parts[HW_FOLDER_INPUT];
    if (rc == 0)
        rc = open_folders(self, err);
    if (rc < 0)
        (void)destroy(&self->base, NULL);
    else
        *out = &self->base;
    return rc;
}
