/*
 * The runtime is our child, and dies with us. A guard then kills the container, and the bundle and
 * the empty cgroup wait for a sweep. It is not detached, so that it reaps the container, which
 * PID 1 might not.
 */
#include "backends/oci/container.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "backends/common/live_folder.h"
#include "base/os/file.h"
#include "base/os/spares.h"

#define BUNDLE_PREFIX "oci-"
#define SWEPT_PREFIX BUNDLE_PREFIX "hatchway-"
#define STACKED "//&"
#define READ_SIZE 65536
#define MAX_SMALL_FILE 4096
/* A container that is still being made can be killed only once it is in its cgroup. */
#define KILL_AGAIN_MS 20
#define RUNTIME_GRACE_MS 10000
#define CGROUP_GRACE_MS 10000
/* What a runtime exits with when the container was killed. runsc may have only lost it. */
#define KILLED_EXIT_CODE (128 + SIGKILL)
#define RUNSC_LOST_EXIT_CODE 128

enum {
    OOM_EVENT = HW_STREAM_COUNT
};

typedef struct oci_container {
    hw_container base;
    char *name;
    hw_bundle bundle;
    hw_live_folder folder;
    hw_child *runtime;
    hw_child_fds fds;
    hw_child *slirp;
    hw_child *guard;
    hw_call_pipes pipes; /* until they are handed over */
    int first_fd;        /* a pidfd of the first process, or of gVisor's kernel */
    hw_spares spares;    /* until there is `first_fd`, it takes descriptors to kill it */
    int open_streams;
    hw_cgroup_oom oom;
    pthread_mutex_t writing;
    bool is_removed;
} oci_container;

static void stop(oci_container *self);

static bool is_runsc(const oci_container *self)
{
    return self->bundle.runtime->family == HW_OCI_RUNSC;
}

static int watch(const oci_container *self, int fd, uint32_t events, uint32_t tag, hw_error *err)
{
    struct epoll_event event = { .events = events, .data.u32 = tag };
    return epoll_ctl(self->base.fd, EPOLL_CTL_ADD, fd, &event) < 0
               ? hw_fail_errno(err, "cannot watch the sandbox")
               : 0;
}

/* 0, -ETIMEDOUT, -ECANCELED, or -EPIPE once the runtime has ended. */
static int await(const oci_container *self, int fd, short events, hw_deadline deadline)
{
    struct pollfd fds[] = { { fd, events, 0 }, { self->fds.ended, POLLIN, 0 } };
    int rc = hw_poll(fds, HW_COUNT(fds), deadline);
    return rc == 0 && fds[1].revents ? -EPIPE : rc;
}

/* ---- Starting ---- */

/* The guest's ends of the pipes for calls: that of its requests, and that of its responses. */
typedef struct guest_ends {
    int fds[2];
} guest_ends;

static void guest_ends_close(guest_ends *ends)
{
    hw_fd_close(&ends->fds[0]);
    hw_fd_close(&ends->fds[1]);
}
#define AUTO_GUEST_ENDS __attribute__((cleanup(guest_ends_close)))

/*
 * Not a socket. A guest could ask that about the host's network, and send descriptors on it that
 * block whoever closes them.
 */
static int make_call_pipes(hw_call_pipes *ours, guest_ends *theirs, hw_error *err)
{
    int requests[2] = { -1, -1 };
    int responses[2] = { -1, -1 };
    bool failed = pipe2(requests, O_CLOEXEC) < 0 || pipe2(responses, O_CLOEXEC) < 0 ||
                  fcntl(requests[0], F_SETFL, O_NONBLOCK) < 0 ||
                  fcntl(responses[1], F_SETFL, O_NONBLOCK) < 0;
    *ours = (hw_call_pipes){ requests[0], responses[1] };
    *theirs = (guest_ends){ { requests[1], responses[0] } };
    return failed ? hw_fail_errno(err, "create a pipe") : 0;
}

static int launch(oci_container *self, bool wants_call_pipes, hw_error *err)
{
    /* runsc passes on no descriptor but the standard ones. */
    AUTO_GUEST_ENDS guest_ends theirs = { { -1, -1 } };
    self->base.inherits_pipes = wants_call_pipes && !is_runsc(self);
    int rc = self->base.inherits_pipes ? make_call_pipes(&self->pipes, &theirs, err) : 0;
    if (rc < 0)
        return rc;
    self->base.fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->base.fd < 0)
        return hw_fail_errno(err, "cannot watch the sandbox");
    rc = hw_oci_runtime_start(&self->bundle, self->base.inherits_pipes ? theirs.fds : NULL,
                              &self->runtime, err);
    if (rc < 0)
        return rc;
    self->fds = hw_child_descriptors(self->runtime);
    self->open_streams = HW_STREAM_COUNT;
    rc = watch(self, self->fds.output, EPOLLIN, HW_STDOUT, err);
    if (rc == 0)
        rc = watch(self, self->fds.errors, EPOLLIN, HW_STDERR, err);
    guest_ends_close(&theirs);
    return rc < 0 ? rc : hw_oci_guard_start(&self->bundle, &self->guard, err);
}

static void describe(oci_container *self, const hw_rootfs *rootfs)
{
    const hw_bundle *b = &self->bundle;
    hw_json *protections = self->base.protections = hw_json_new_object();
    hw_json_put_text(protections, "runtime", b->runtime->name);
    hw_json_put_text(protections, "seccomp", is_runsc(self) ? "guest" : "runtime");
    hw_json_put_text(protections, "apparmor", b->hardening.apparmor_profile ?: "unavailable");
    hw_json_put_text(protections, "image", hw_json_get_text(rootfs->image, "id", NULL));
    if (b->is_rootless)
        hw_json_put(protections, "user",
                    hw_json_adopt_text(hw_format("%u:%u (the operator's)", geteuid(), getegid())));
    hw_hardening_report(&b->hardening, protections);
    if (b->hardening.apparmor_profile)
        self->base.likely_obstacle =
            "the AppArmor profile may not be loaded; load it, or remove sandbox.apparmor_profile";
    else if (b->config->image)
        self->base.likely_obstacle = "the image may not run; sandbox.image needs a python3 on its "
                                     "PATH that any user may run";
}

static int start(oci_container *self, const hw_oci_setting *setting, const hw_container_spec *spec,
                 const hw_rootfs *rootfs, hw_error *err)
{
    HW_AUTO_FREE char *folder_name = hw_format(BUNDLE_PREFIX "%s", spec->name);
    self->bundle.name = self->name = strdup(spec->name);
    self->bundle.cgroup = hw_cgroup_path(setting->parent, spec->name);
    self->bundle.hardening = hw_hardening_of(
        setting->config, spec, is_runsc(self) ? HW_TASKS_BY_GVISOR : HW_TASKS_BY_CGROUP);
    if (!folder_name || !self->name || !self->bundle.cgroup)
        return hw_fail_memory(err);
    int rc = hw_spares_fill(&self->spares, err);
    if (rc == 0)
        rc = hw_live_folder_create(&self->folder, folder_name, err);
    self->bundle.path = self->folder.path;
    if (rc == 0)
        rc = hw_bundle_write(&self->bundle, self->folder.fd, spec, rootfs, setting->seccomp_profile,
                             &self->base.guest_filter, err);
    if (rc == 0)
        rc = launch(self, spec->wants_call_pipes, err);
    if (rc == 0)
        describe(self, rootfs);
    return rc;
}

int hw_oci_container_start(const hw_oci_setting *setting, const hw_container_spec *spec,
                           const hw_rootfs *rootfs, hw_container **out, hw_error *err)
{
    oci_container *self = malloc(sizeof *self);
    if (!self)
        return hw_fail_memory(err);
    *self = (oci_container){
        .base = { .ops = setting->ops, .fd = -1 },
        .bundle = { setting->config, setting->runtime, setting->parent,
                    .is_rootless = geteuid() != 0 },
        .folder.fd = -1,
        .pipes = HW_NO_CALL_PIPES,
        .first_fd = -1,
        .oom = hw_cgroup_oom_new(),
        .writing = PTHREAD_MUTEX_INITIALIZER,
    };
    int rc = start(self, setting, spec, rootfs, err);
    if (rc < 0) {
        /* No one else has its descriptors yet, and the removal may need the room. */
        if (self->runtime)
            stop(self);
        hw_child_free(HW_TAKE(self->runtime));
        hw_fd_close(&self->base.fd);
        (void)hw_oci_container_remove(&self->base, NULL);
        hw_oci_container_release(&self->base);
        return rc;
    }
    *out = &self->base;
    return 0;
}

static int send_on_input(const oci_container *self, const guest_ends *ends, hw_deadline deadline)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof ends->fds)] = { 0 };
    struct msghdr message = {
        .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof ends->fds),
                                .cmsg_level = SOL_SOCKET,
                                .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(rights), ends->fds, sizeof ends->fds);
    int rc = 0;
    while (rc == 0 && sendmsg(self->fds.input, &message, MSG_NOSIGNAL) < 0)
        rc = errno == EAGAIN ? await(self, self->fds.input, POLLOUT, deadline) : -errno;
    return rc;
}

int hw_oci_container_open_call_pipes(hw_container *container, hw_deadline deadline,
                                     hw_call_pipes *out, hw_error *err)
{
    oci_container *self = (oci_container *)container;
    AUTO_GUEST_ENDS guest_ends theirs = { { -1, -1 } };
    int rc = container->inherits_pipes ? 0 : make_call_pipes(&self->pipes, &theirs, err);
    if (rc == 0 && !container->inherits_pipes && (rc = send_on_input(self, &theirs, deadline)) < 0)
        hw_error_set(err, "cannot give the sandbox its pipes: %s", strerrordesc_np(-rc));
    if (rc < 0)
        return rc;
    *out = self->pipes;
    self->pipes = HW_NO_CALL_PIPES;
    return 0;
}

/* ---- What it really got ---- */

static int read_small_file(int folder_fd, const char *name, hw_buf *out, hw_error *err)
{
    HW_AUTO_FD int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? hw_fail_errno(err, "cannot open the bundle's %s", name)
                  : hw_fd_read_all(fd, name, MAX_SMALL_FILE, out, err);
}

/* runc and runsc let the guest go first, and write its pid a moment later. */
static int read_pid(const oci_container *self, hw_deadline deadline, pid_t *out, hw_error *err)
{
    for (;;) {
        HW_AUTO_BUF hw_buf text = { 0 };
        int rc = read_small_file(self->folder.fd, HW_BUNDLE_PID, &text, err);
        *out = (pid_t)hw_cgroup_field(hw_buf_text(&text), "");
        if (*out > 0 || (rc < 0 && rc != -ENOENT))
            return rc;
        rc = hw_deadline_check(deadline);
        if (rc < 0 || hw_poll_one(self->fds.ended, POLLIN, hw_deadline_in(1, -1)) == 0)
            return hw_fail(err, rc < 0 ? rc : -EIO,
                           "the runtime did not say which process is the sandbox");
    }
}

static int check_own_network(pid_t pid, hw_error *err)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    struct stat ours;
    struct stat theirs;
    if (stat("/proc/thread-self/ns/net", &ours) < 0 || stat(path, &theirs) < 0)
        return hw_fail_errno(err, "cannot tell which network the sandbox is in");
    if (ours.st_ino == theirs.st_ino)
        return hw_fail(err, -ENOTSUP,
                       "the runtime left the sandbox in the host's network; use another");
    return 0;
}

/* A label is "NAME (MODE)", or "crun//&NAME (mixed)" where crun has a profile of its own. */
static bool has_profile(const char *label, const char *profile)
{
    size_t size = strlen(profile);
    for (;; label += strlen(STACKED)) {
        const char *next = strstr(label, STACKED);
        if (strncmp(label, profile, size) == 0 &&
            (label + size == next || strncmp(label + size, " (", 2) == 0))
            return true;
        if (!(label = next))
            return false;
    }
}

/* Without AppArmor on the host, crun takes a profile and ignores it. */
static int check_apparmor(pid_t pid, const char *profile, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_format("/proc/%d/attr/apparmor/current", pid);
    HW_AUTO_BUF hw_buf label = { 0 };
    if (!path)
        return hw_fail_memory(err);
    (void)hw_file_read(path, MAX_SMALL_FILE, &label, NULL);
    if (!has_profile(hw_buf_text(&label), profile))
        return hw_fail(err, -ENOTSUP,
                       "the sandbox is not under the AppArmor profile '%s'; enable AppArmor, load "
                       "the profile and use crun or runc, or remove sandbox.apparmor_profile",
                       profile);
    return 0;
}

int hw_oci_container_confirm(hw_container *container, bool is_gvisor, hw_deadline deadline,
                             hw_error *err)
{
    oci_container *self = (oci_container *)container;
    const hw_hardening *h = &self->bundle.hardening;
    if (is_gvisor != is_runsc(self))
        return hw_fail(err, -ENOTSUP, "%s is %s, whatever its name says; correct sandbox.runtime",
                       self->bundle.runtime->path, is_gvisor ? "gVisor" : "not gVisor");
    pid_t pid = 0;
    int rc = read_pid(self, deadline, &pid, err);
    if (rc < 0)
        return rc;
    /* Opened first: that it is in our cgroup then shows that the id was not reused. */
    HW_AUTO_FD int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return hw_fail_errno(err, "cannot watch the sandbox");
    rc = hw_cgroup_verify(self->bundle.cgroup, pid, h, err);
    if (rc < 0)
        return rc;
    self->first_fd = hw_fd_take(&pidfd);
    rc = hw_cgroup_oom_open(&self->oom, self->bundle.cgroup, err);
    struct pollfd notice = hw_oom_count_notice(&self->oom.count);
    if (rc == 0) {
        hw_spares_release(&self->spares);
        rc = watch(self, notice.fd, (uint32_t)notice.events, OOM_EVENT, err);
    }
    if (rc == 0 && h->apparmor_profile)
        rc = check_apparmor(pid, h->apparmor_profile, err);
    /* Offline, gVisor's own network stack has no way out, wherever gVisor is. */
    if (rc == 0 && !(is_gvisor && h->offline))
        rc = check_own_network(pid, err);
    return rc < 0 || h->offline ? rc : hw_slirp_start(pid, deadline, &self->slirp, err);
}

/* ---- While it runs ---- */

static void forget(const oci_container *self, int fd)
{
    (void)epoll_ctl(self->base.fd, EPOLL_CTL_DEL, fd, NULL);
}

static void read_stream(oci_container *self, hw_stream stream, hw_output_fn *sink, void *context)
{
    char data[READ_SIZE];
    int fd = stream == HW_STDOUT ? self->fds.output : self->fds.errors;
    ssize_t got = read(fd, data, sizeof data);
    if (got > 0 && sink)
        sink(context, stream, data, (size_t)got);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        forget(self, fd);
        self->open_streams--;
    }
}

int hw_oci_container_read(hw_container *container, hw_output_fn *sink, void *context)
{
    oci_container *self = (oci_container *)container;
    struct epoll_event events[HW_STREAM_COUNT + 1];
    if (self->open_streams == 0)
        return -EPIPE;
    int count = epoll_wait(container->fd, events, HW_COUNT(events), 0);
    for (int i = 0; i < count; i++)
        if (events[i].data.u32 != OOM_EVENT)
            read_stream(self, (hw_stream)events[i].data.u32, sink, context);
        else if (!hw_cgroup_oom_attend(&self->oom))
            forget(self, hw_oom_count_notice(&self->oom.count).fd);
    if (self->open_streams == 0)
        return -EPIPE;
    return count > 0 ? 0 : -EAGAIN;
}

int hw_oci_container_write(hw_container *container, const void *data, size_t size,
                           hw_deadline deadline)
{
    oci_container *self = (oci_container *)container;
    HW_LOCK(&self->writing);
    for (const char *rest = data; size > 0;) {
        ssize_t put = write(self->fds.input, rest, size);
        if (put >= 0) {
            rest += put;
            size -= (size_t)put;
            continue;
        }
        int rc = errno == EAGAIN || errno == EINTR ? await(self, self->fds.input, POLLOUT, deadline)
                                                   : -errno;
        if (rc < 0)
            return rc;
    }
    return 0;
}

/* By someone else. The runtime is left to be reaped, so that its id stays ours. */
static bool was_killed(const oci_container *self)
{
    siginfo_t end = { 0 };
    if (self->is_removed || self->open_streams > 0 ||
        hw_poll_one(self->fds.ended, POLLIN, hw_deadline_in(KILL_AGAIN_MS, -1)) < 0 ||
        waitid(P_PIDFD, (id_t)self->fds.ended, &end, WEXITED | WNOHANG | WNOWAIT) < 0)
        return false;
    if (end.si_code != CLD_EXITED)
        return end.si_status == SIGKILL;
    return end.si_status == KILLED_EXIT_CODE ||
           (is_runsc(self) && end.si_status == RUNSC_LOST_EXIT_CODE);
}

bool hw_oci_container_out_of_memory(hw_container *container)
{
    oci_container *self = (oci_container *)container;
    return hw_cgroup_oom_has_killed(&self->oom, was_killed(self));
}

int hw_oci_container_cpu_time(hw_container *container, int cancel_fd, int64_t *out_ns)
{
    (void)cancel_fd;
    return hw_cgroup_cpu_time(((oci_container *)container)->bundle.cgroup, out_ns);
}

/* ---- Ending ---- */

static void send_kill(int pidfd)
{
    (void)syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
}

/* The runtime is given the time to reap its children: in a container, nothing else might. */
static void stop(oci_container *self)
{
    /* It has had no program, so it ends with its input, even if no descriptor is left to kill it.
     */
    if (self->first_fd < 0) {
        self->fds.input = -1;
        hw_child_close_input(self->runtime);
    }
    hw_deadline patience = hw_deadline_in(RUNTIME_GRACE_MS, -1);
    for (int rc = 0; rc != -EPIPE && hw_deadline_check(patience) == 0;) {
        if (self->first_fd >= 0 && rc != -ETIMEDOUT)
            send_kill(self->first_fd);
        else
            hw_cgroup_kill(self->bundle.cgroup);
        /* runc copies the output, and does not end until that has been taken. */
        int fd = hw_oci_container_read(&self->base, NULL, NULL) == -EPIPE ? -1 : self->base.fd;
        rc = await(self, fd, POLLIN, hw_deadline_in(KILL_AGAIN_MS, -1));
    }
    send_kill(self->fds.ended);
}

static int remove_cgroup(const hw_live_folder *bundle, hw_error *err)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    int rc = read_small_file(bundle->fd, HW_BUNDLE_CGROUP, &path, err);
    /* If that was never written in full, no runtime was started. */
    if (rc == -ENOENT ||
        (rc == 0 && !strstr(hw_buf_text(&path), basename(bundle->path) + strlen(BUNDLE_PREFIX))))
        return 0;
    return rc < 0 ? rc : hw_cgroup_remove(path.data, hw_deadline_in(CGROUP_GRACE_MS, -1), err);
}

int hw_oci_container_remove(hw_container *container, hw_error *err)
{
    oci_container *self = (oci_container *)container;
    if (self->is_removed)
        return 0;
    self->is_removed = true;
    hw_spares_release(&self->spares);
    hw_child_free(HW_TAKE(self->slirp));
    forget(self, hw_oom_count_notice(&self->oom.count).fd);
    hw_oom_count_close(&self->oom.count);
    if (self->runtime)
        stop(self);
    /* These make room for the descriptors that the rest needs, should the process have run out. */
    hw_child_free(HW_TAKE(self->guard));
    hw_fd_close(&self->first_fd);
    hw_fd_close(&self->pipes.requests_fd);
    hw_fd_close(&self->pipes.responses_fd);
    return hw_live_folder_remove(&self->folder, remove_cgroup, err);
}

void hw_oci_container_release(hw_container *container)
{
    oci_container *self = (oci_container *)container;
    hw_child_free(self->runtime);
    hw_fd_close(&container->fd);
    hw_json_free(container->protections);
    hw_buf_clear(&container->guest_filter);
    free(self->bundle.cgroup);
    free(self->name);
    free(self);
}

int hw_oci_container_sweep(int64_t *removed, hw_error *err)
{
    return hw_live_folder_sweep(SWEPT_PREFIX, remove_cgroup, removed, err);
}
