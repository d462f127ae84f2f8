/* Kills a process before each of its system calls that could change a file. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "fixture.h"

/* Only a system call changes a file. All count but these, which are many and change none. */
static inline bool is_at_a_step(pid_t child)
{
    static const uint64_t idle[] = { SYS_mmap,      SYS_munmap,  SYS_madvise,    SYS_read,
                                     SYS_pread64,   SYS_close,   SYS_fstat,      SYS_newfstatat,
                                     SYS_flock,     SYS_geteuid, SYS_getdents64, SYS_prlimit64,
                                     SYS_fcntl,     SYS_getpid,  SYS_lseek,      SYS_faccessat,
                                     SYS_faccessat2 };
    struct __ptrace_syscall_info info = { 0 };
    assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info) > 0);
    for (size_t i = 0; i < HW_COUNT(idle); i++)
        if (info.entry.nr == idle[i])
            return false;
    return info.op == PTRACE_SYSCALL_INFO_ENTRY;
}

/* Does it in a child, which is killed at its nth step. False if it has fewer. */
static inline bool kill_at_step(int (*act)(void), int step)
{
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0 || raise(SIGSTOP) != 0)
            _exit(1);
        _exit(act() < 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD), 0);
    for (; step > 0; step -= is_at_a_step(child)) {
        assert_int_equal(ptrace(PTRACE_SYSCALL, child, NULL, NULL), 0);
        assert_int_equal(waitpid(child, &status, 0), child);
        if (!WIFSTOPPED(status)) {
            assert_int_equal(status, 0);
            return false;
        }
    }
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    return true;
}
