#include "base/os/process.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fork.h"
#include "base/os/file.h"

#define ERRORS_KEPT ((size_t)4096)
#define CHUNK_SIZE 65536
/* The kernel's default for /proc/sys/fs/pipe-max-size. */
#define LARGEST_PIPE (1 << 20)

enum {
    INPUT,
    OUTPUT,
    ERRORS,
    LIFELINE,
    PIPE_COUNT
};
enum {
    READ_END,
    WRITE_END
};

typedef struct hw_child {
    pid_t pid;
    int pidfd;
    int pipes[PIPE_COUNT][2];
} child;

static void child_clear(child *c)
{
    if (c->pid > 0) {
        (void)kill(-c->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(c->pid, NULL, 0));
    }
    hw_fd_close(&c->pidfd);
    for (size_t i = 0; i < PIPE_COUNT; i++) {
        hw_fd_close_private(&c->pipes[i][READ_END]);
        hw_fd_close_private(&c->pipes[i][WRITE_END]);
    }
}

/* In a process that the embedder forks, they would keep the lifeline whole, and the input open. */
static int open_pipes(child *c, const hw_process_spec *spec, hw_error *err)
{
    HW_DELAY_FORKS;
    for (size_t i = 0; i < PIPE_COUNT; i++) {
        int *ends = c->pipes[i];
        if (i == LIFELINE && spec->outlives_us)
            continue;
        int rc = i == INPUT && spec->input_is_socket
                     ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                     : pipe2(ends, O_CLOEXEC);
        if (rc < 0 || (ends[READ_END] = hw_fd_make_private(ends[READ_END])) < 0 ||
            (ends[WRITE_END] = hw_fd_make_private(ends[WRITE_END])) < 0 ||
            fcntl(ends[i == INPUT ? WRITE_END : READ_END], F_SETFL, O_NONBLOCK) < 0)
            return hw_fail_errno(err, "create a pipe");
    }
    return 0;
}

static bool pipe_has_room(int fd, size_t size)
{
    return size <= LARGEST_PIPE &&
           (fcntl(fd, F_GETPIPE_SZ) >= (int)size || fcntl(fd, F_SETPIPE_SZ, (int)size) >= 0);
}

/*
 * All of the input is in place before the program starts. Were we to die while writing it, the
 * program would take a part for the whole. What no pipe can hold goes into a file in memory.
 */
static int store_input(child *c, const hw_process_spec *spec, hw_error *err)
{
    int *ends = c->pipes[INPUT];
    int rc;
    if (pipe_has_room(ends[WRITE_END], spec->input_size)) {
        rc = hw_fd_write_all(ends[WRITE_END], spec->input, spec->input_size);
    } else {
        hw_fd_close_private(&ends[READ_END]);
        int fd = ends[READ_END] = memfd_create("input", MFD_CLOEXEC);
        rc = fd < 0 ? -errno : hw_fd_write_all(fd, spec->input, spec->input_size);
        if (rc == 0 && lseek(fd, 0, SEEK_SET) < 0)
            rc = -errno;
    }
    hw_fd_close_private(&ends[WRITE_END]);
    errno = -rc;
    return rc < 0 ? hw_fail_errno(err, "store the input of '%s'", spec->argv[0]) : 0;
}

/*
 * We hold both ends of the lifeline. However we die, the kernel closes one, and O_ASYNC on the
 * other then sends SIGKILL to the child's group. PR_SET_PDEATHSIG would miss its children.
 */
static int arm_lifeline(const child *c)
{
    for (size_t end = READ_END; end <= WRITE_END; end++) {
        int fd = c->pipes[LIFELINE][end];
        if (fcntl(fd, F_SETOWN, -c->pid) < 0 || fcntl(fd, F_SETSIG, SIGKILL) < 0 ||
            fcntl(fd, F_SETFL, O_ASYNC) < 0)
            return -errno;
    }
    return 0;
}

static const char *search_path(const char *const *env)
{
    for (; *env; env++)
        if (strncmp(*env, "PATH=", 5) == 0)
            return *env + 5;
    return NULL;
}

/* Nonzero if memory ran out. By way of numbers above all sources, so that none is overwritten. */
static int pass_descriptors(const child *c, const hw_process_spec *spec,
                            posix_spawn_file_actions_t *actions)
{
    int count = (int)spec->extra_fd_count;
    int spare = STDERR_FILENO + 1 + count;
    for (int i = 0; i < count; i++)
        spare = MAX(spare, spec->extra_fds[i] + 1);
    int failed = posix_spawn_file_actions_adddup2(actions, c->pipes[INPUT][READ_END], 0) ||
                 posix_spawn_file_actions_adddup2(actions, c->pipes[OUTPUT][WRITE_END], 1) ||
                 posix_spawn_file_actions_adddup2(actions, c->pipes[ERRORS][WRITE_END], 2);
    for (int i = 0; i < count; i++)
        failed |= posix_spawn_file_actions_adddup2(actions, spec->extra_fds[i], spare + i);
    for (int i = 0; i < count; i++)
        failed |= posix_spawn_file_actions_adddup2(actions, spare + i, STDERR_FILENO + 1 + i);
    return failed || posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1 + count);
}

static int spawn(child *c, const hw_process_spec *spec, hw_error *err)
{
    const char *const *env = spec->env ? spec->env : (const char *const *)environ;
    HW_AUTO_FREE char *path = NULL;
    int rc = hw_path_find_program(spec->argv[0], search_path(env), spec->folder, &path, err);
    if (rc < 0)
        return rc;

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    /* No quota on processor time binds a real-time process. The attributes' own policy is the usual
     * one. */
    int policy = sched_getscheduler(0);
    posix_spawnattr_setflags(
        &attributes,
        POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
            (policy == SCHED_FIFO || policy == SCHED_RR ? POSIX_SPAWN_SETSCHEDULER : 0));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool failed = pass_descriptors(c, spec, &actions) ||
                  (spec->folder && posix_spawn_file_actions_addchdir_np(&actions, spec->folder));
    int code = failed ? ENOMEM
                      : posix_spawn(&c->pid, path, &actions, &attributes, (char *const *)spec->argv,
                                    (char *const *)env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);

    if (code == ENOENT || code == ENOEXEC)
        return hw_fail(err, -code, "cannot run %s: check its #! line, and its line endings", path);
    errno = code;
    return code ? hw_fail_errno(err, "cannot run %s", path) : 0;
}

/* Returns whether there was anything to read. */
static bool read_chunk(int *fd, hw_buf *into)
{
    char chunk[CHUNK_SIZE];
    ssize_t got = *fd >= 0 ? read(*fd, chunk, sizeof chunk) : 0;
    if (got == 0)
        hw_fd_close_private(fd);
    if (got > 0)
        hw_buf_add(into, chunk, (size_t)got);
    return got > 0;
}

static bool collect_errors(child *c, hw_process_result *result)
{
    bool more = read_chunk(&c->pipes[ERRORS][READ_END], &result->errors);
    if (result->errors.size > ERRORS_KEPT)
        hw_buf_drop_front(&result->errors, result->errors.size - ERRORS_KEPT);
    return more;
}

static bool collect(child *c, const hw_process_spec *spec, hw_process_result *result)
{
    bool more = read_chunk(&c->pipes[OUTPUT][READ_END], &result->output);
    if (result->output.size > spec->output_limit) {
        hw_buf_resize(&result->output, spec->output_limit);
        result->output_cut = true;
    }
    return collect_errors(c, result) || more;
}

/* Ends when the child does, and not at end of file: a grandchild may hold the pipes open. */
static int exchange(child *c, const hw_process_spec *spec, hw_deadline deadline,
                    hw_process_result *result)
{
    for (;;) {
        struct pollfd fds[] = {
            { .fd = c->pidfd, .events = POLLIN },
            { .fd = c->pipes[OUTPUT][READ_END], .events = POLLIN },
            { .fd = c->pipes[ERRORS][READ_END], .events = POLLIN },
        };
        int rc = hw_poll(fds, HW_COUNT(fds), deadline);
        if (rc < 0)
            return rc;
        if (fds[0].revents)
            break;
        (void)collect(c, spec, result);
        if (result->output_cut && spec->stops_at_limit)
            return -EFBIG;
        rc = hw_share_await(spec->share, HW_RESULT_COPIES * result->output.size, deadline, NULL);
        if (rc < 0)
            return rc;
    }
    (void)kill(-c->pid, SIGKILL);
    while (collect(c, spec, result) && hw_deadline_check(deadline) == 0)
        continue;
    return 0;
}

static int reap(child *c, hw_process_result *result, hw_error *err)
{
    int status = 0;
    pid_t pid = c->pid;
    c->pid = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return hw_fail_errno(err, "its exit status was lost; is SIGCHLD ignored?");
    if (WIFEXITED(status))
        result->exit_code = WEXITSTATUS(status);
    else
        result->signal = WTERMSIG(status);

    hw_buf *errors = &result->errors;
    while (errors->size > 0 && (unsigned char)errors->data[errors->size - 1] <= ' ')
        hw_buf_resize(errors, errors->size - 1);
    return result->output.failed ? hw_fail_memory(err) : 0;
}

static const char *stop_reason(int rc)
{
    if (rc == -EFBIG)
        return "it wrote too much";
    return rc == -ETIMEDOUT ? "it ran out of time" : strerrordesc_np(-rc);
}

static void child_init(child *c)
{
    *c = (child){ .pidfd = -1 };
    memset(c->pipes, -1, sizeof c->pipes);
}

/* `pid` tells whether it ran, also after a failure. */
static int launch(child *c, const hw_process_spec *spec, hw_error *err)
{
    int rc = spawn(c, spec, err);
    if (rc < 0)
        return rc;
    hw_fd_close_private(&c->pipes[OUTPUT][WRITE_END]);
    hw_fd_close_private(&c->pipes[ERRORS][WRITE_END]);
    c->pidfd = (int)syscall(SYS_pidfd_open, c->pid, 0);
    if (c->pidfd < 0 && errno == ESRCH)
        return hw_fail(err, -ECHILD, "its exit status was lost; is SIGCHLD ignored?");
    if (c->pidfd < 0 || (!spec->outlives_us && arm_lifeline(c) < 0))
        return hw_fail_errno(err, "watch '%s'", spec->argv[0]);
    return 0;
}

int hw_process_run(const hw_process_spec *spec, hw_deadline deadline, hw_process_result *result,
                   hw_error *err)
{
    __attribute__((cleanup(child_clear))) child c;
    child_init(&c);
    result->exit_code = -1;

    int rc = hw_deadline_check(deadline);
    if (rc < 0)
        return hw_fail(err, rc, "'%s' was not started: %s", spec->argv[0], stop_reason(rc));
    rc = open_pipes(&c, spec, err);
    if (rc == 0)
        rc = store_input(&c, spec, err);
    if (rc == 0)
        rc = launch(&c, spec, err);
    result->started = c.pid > 0;
    if (rc < 0)
        return rc;
    rc = exchange(&c, spec, deadline, result);
    if (rc < 0)
        return hw_fail(err, rc, "'%s' was stopped: %s", spec->argv[0], stop_reason(rc));
    return reap(&c, result, err);
}

void hw_process_result_clear(hw_process_result *result)
{
    hw_buf_clear(&result->output);
    hw_buf_clear(&result->errors);
}

/* ---- A child that stays ---- */

int hw_child_start(const hw_process_spec *spec, hw_child **out, hw_error *err)
{
    HW_AUTO(hw_child) *c = malloc(sizeof *c);
    if (!c)
        return hw_fail_memory(err);
    child_init(c);
    /* The read end stays open here too, so a child that ignores its input cannot cause SIGPIPE. */
    int rc = open_pipes(c, spec, err);
    if (rc == 0)
        rc = launch(c, spec, err);
    if (rc == 0)
        *out = HW_TAKE(c);
    return rc;
}

void hw_child_free(hw_child *c)
{
    if (c)
        child_clear(c);
    free(c);
}

hw_child_fds hw_child_descriptors(const hw_child *c)
{
    return (hw_child_fds){
        .input = c->pipes[INPUT][WRITE_END],
        .output = c->pipes[OUTPUT][READ_END],
        .errors = c->pipes[ERRORS][READ_END],
        .ended = c->pidfd,
    };
}

void hw_child_read_errors(hw_child *c, hw_process_result *result)
{
    (void)collect_errors(c, result);
}

void hw_child_close_input(hw_child *c)
{
    hw_fd_close_private(&c->pipes[INPUT][WRITE_END]);
}

static bool ends_within(child *c, int64_t ms, hw_process_result *result)
{
    static const hw_process_spec discarding = { .output_limit = 0 };
    return exchange(c, &discarding, hw_deadline_in(ms, -1), result) == 0;
}

void hw_child_stop(hw_child *c, int64_t grace_ms, hw_process_result *result)
{
    result->exit_code = -1;
    hw_child_close_input(c);
    if (!ends_within(c, grace_ms, result)) {
        (void)kill(-c->pid, SIGTERM);
        if (!ends_within(c, grace_ms, result))
            (void)kill(-c->pid, SIGKILL);
    }
    (void)reap(c, result, NULL);
}
