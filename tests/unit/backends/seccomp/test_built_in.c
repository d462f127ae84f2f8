/* The built-in profiles: on both architectures by interpretation, and on this one by the kernel. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "verdict.h"

static const char *const profiles[] = { "docker", "gvisor" };

static const struct target {
    const char *name;
    const char *profile;
    const char *machine;
} targets[] = {
    { "docker on x86-64", "docker", "x86_64" },
    { "docker on arm64", "docker", "aarch64" },
    { "gvisor on x86-64", "gvisor", "x86_64" },
    { "gvisor on arm64", "gvisor", "aarch64" },
};

static void test_dangerous_calls_are_refused(void **state)
{
    static const char *const names[] = {
        "ptrace",      "process_vm_readv", "process_vm_writev", "pidfd_getfd", "kcmp",
        "mount",       "umount2",          "pivot_root",        "chroot",      "fsopen",
        "fsmount",     "move_mount",       "open_tree",         "unshare",     "setns",
        "bpf",         "io_uring_setup",   "io_uring_enter",    "keyctl",      "add_key",
        "request_key", "perf_event_open",  "userfaultfd",       "personality", "open_by_handle_at",
        "init_module", "kexec_load",       "vmsplice",          "msgget",      "mq_open",
    };
    const struct target *target = *state;
    HW_AUTO_BUF hw_buf program = compile_built_in(target->profile, target->machine);
    for (size_t i = 0; i < HW_COUNT(names); i++)
        if (verdict(&program, target->machine, names[i], 0, 0) != REFUSED(EPERM))
            fail_msg("%s is not refused", names[i]);
}

static bool is_named(const hw_json *profile, const char *name)
{
    HW_JSON_EACH (rule, hw_json_get(profile, "syscalls"))
        if (hw_json_has_text(hw_json_get(rule, "names"), name) && !hw_json_get(rule, "args") &&
            strcmp(hw_json_get_text(rule, "action", ""), "SCMP_ACT_ALLOW") == 0)
            return true;
    return false;
}

static void test_exactly_the_named_calls_run(void **state)
{
    const struct target *target = *state;
    HW_AUTO_BUF hw_buf program = compile_built_in(target->profile, target->machine);
    HW_AUTO(hw_json) *profile = NULL;
    assert_int_equal(hw_seccomp_load(NULL, target->profile, &profile, NULL), 0);
    uint32_t arch = seccomp_arch_resolve_name(target->machine);
    for (int number = 0; number < 1024; number++) {
        HW_AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(arch, number);
        /* No rule on arguments admits these. */
        struct seccomp_data call = { number, arch, 0, { UINT64_MAX, UINT64_MAX, UINT64_MAX } };
        if ((verdict_on(&program, call) == ALLOWED) != (name && is_named(profile, name)))
            fail_msg("wrong verdict on %d (%s)", number, name ? name : "unknown");
    }
}

static void test_clone_makes_no_namespace(void **state)
{
    static const uint64_t flags[] = { CLONE_NEWNS,   CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
                                      CLONE_NEWUSER, CLONE_NEWPID,    CLONE_NEWNET };
    const struct target *target = *state;
    HW_AUTO_BUF hw_buf program = compile_built_in(target->profile, target->machine);
    assert_int_equal(verdict(&program, target->machine, "clone", SIGCHLD, 0), ALLOWED);
    for (size_t i = 0; i < HW_COUNT(flags); i++)
        assert_int_equal(verdict(&program, target->machine, "clone", SIGCHLD | flags[i], 0),
                         REFUSED(EPERM));
}

static void test_other_abis_never_run(void **state)
{
    const int x32_bit = 0x40000000;
    const struct target *target = *state;
    HW_AUTO_BUF hw_buf program = compile_built_in(target->profile, target->machine);
    for (int number = 0; number < 1024; number++) {
        const struct seccomp_data calls[] = {
            { .nr = number, .arch = SCMP_ARCH_X86 },
            { .nr = number, .arch = SCMP_ARCH_ARM },
            { .nr = number | x32_bit, .arch = SCMP_ARCH_X86_64 },
        };
        for (size_t i = 0; i < HW_COUNT(calls); i++)
            assert_int_not_equal(verdict_on(&program, calls[i]), ALLOWED);
    }
}

/* Where a call is allowed, its arguments are such that it has no effect outside the child. */
static const struct attempt {
    const char *name;
    long number;
    long arguments[4];
    int want_errno;
} attempts[] = {
    { "getpid", SYS_getpid, { 0 }, 0 },
    { "a Unix socket", SYS_socket, { AF_UNIX, SOCK_SEQPACKET }, 0 },
    { "a TCP socket", SYS_socket, { AF_INET, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP }, 0 },
    { "a UDP socket", SYS_socket, { AF_INET, SOCK_DGRAM | SOCK_NONBLOCK }, 0 },
    { "an SCTP socket", SYS_socket, { AF_INET, SOCK_STREAM, IPPROTO_SCTP }, EPERM },
    { "a raw socket", SYS_socket, { AF_INET6, SOCK_RAW, IPPROTO_UDP }, EPERM },
    { "a netlink socket", SYS_socket, { AF_NETLINK, SOCK_DGRAM }, EPERM },
    { "a packet socket", SYS_socket, { AF_PACKET, SOCK_DGRAM }, EPERM },
    { "a vsock socket", SYS_socket, { AF_VSOCK, SOCK_STREAM }, EPERM },
    { "a crypto socket", SYS_socket, { AF_ALG, SOCK_SEQPACKET }, EPERM },
    { "a family with upper bits", SYS_socket, { 1L << 32 | AF_NETLINK, SOCK_DGRAM }, EPERM },
    { "a pair of another family", SYS_socketpair, { AF_TIPC, SOCK_STREAM }, EPERM },
    { "a FIFO reaches the kernel", SYS_mknodat, { AT_FDCWD, 0, S_IFIFO | 0600 }, EFAULT },
    { "a character device", SYS_mknodat, { AT_FDCWD, 0, S_IFCHR | 0600 }, EPERM },
    { "a block device", SYS_mknodat, { AT_FDCWD, 0, S_IFBLK | 0600 }, EPERM },
    { "unshare", SYS_unshare, { 0 }, EPERM },
    { "clone3 seems not to exist", SYS_clone3, { 0 }, ENOSYS },
    { "nor does a call from the future", 1000, { 0 }, ENOSYS },
};

/* Runs `action` in a child under the profile, and returns what it returned. */
static int run_confined(const char *profile, int (*action)(const void *), const void *argument)
{
    struct utsname host;
    assert_int_equal(uname(&host), 0);
    HW_AUTO_BUF hw_buf program = compile_built_in(profile, host.machine);
    struct sock_fprog filter = { program.size / sizeof(struct sock_filter), (void *)program.data };
    pid_t child = fork();
    if (child == 0) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
            _exit(255);
        _exit(action(argument));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int make_attempt(const void *row)
{
    const struct attempt *attempt = row;
    const long *with = attempt->arguments;
    return syscall(attempt->number, with[0], with[1], with[2], with[3]) < 0 ? errno : 0;
}

static void test_in_the_kernel(void **state)
{
    const struct attempt *attempt = *state;
    for (size_t i = 0; i < HW_COUNT(profiles); i++)
        assert_int_equal(run_confined(profiles[i], make_attempt, attempt), attempt->want_errno);
}

static void *do_nothing(void *argument)
{
    return argument;
}

static int start_thread_then_shell(const void *command)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    execl("/bin/sh", "sh", "-c", command, NULL);
    return 2;
}

static void test_threads_and_pipelines_work(void **state)
{
    (void)state;
    for (size_t i = 0; i < HW_COUNT(profiles); i++)
        assert_int_equal(
            run_confined(profiles[i], start_thread_then_shell, "exit $(echo 42 | cat)"), 42);
}

static void test_profiles_differ_only_in_clone3(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *docker = NULL;
    HW_AUTO(hw_json) *gvisor = NULL;
    assert_int_equal(hw_seccomp_load(NULL, "docker", &docker, NULL), 0);
    assert_int_equal(hw_seccomp_load(NULL, "gvisor", &gvisor, NULL), 0);
    /* Without it, runc refuses newer calls with EPERM. */
    assert_int_equal(hw_json_count(hw_json_get(docker, "archMap")), 2);
    const hw_json *twin = hw_json_first(hw_json_get(gvisor, "syscalls"));
    HW_JSON_EACH (rule, hw_json_get(docker, "syscalls")) {
        assert_non_null(twin);
        if (!hw_json_has_text(hw_json_get(rule, "names"), "clone3"))
            assert_int_equal(hw_json_equal(rule, twin), 1);
        else /* runsc would turn an errnoRet into EPERM, and then no thread starts */
            assert_string_equal(hw_json_get_text(twin, "action", ""), "SCMP_ACT_TRACE");
        twin = hw_json_next(twin);
    }
    assert_null(twin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_and_pipelines_work),
        cmocka_unit_test(test_profiles_differ_only_in_clone3),
    };
    return RUN_TABLE(test_dangerous_calls_are_refused, targets) +
           RUN_TABLE(test_exactly_the_named_calls_run, targets) +
           RUN_TABLE(test_clone_makes_no_namespace, targets) +
           RUN_TABLE(test_other_abis_never_run, targets) + RUN_TABLE(test_in_the_kernel, attempts) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
