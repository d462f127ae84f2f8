/* Runs a compiled filter as the kernel would, so any call on any architecture can be judged. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include "backends/seccomp/profile.h"
#include "unit.h"

#define ALLOWED SECCOMP_RET_ALLOW
#define REFUSED(code) (SECCOMP_RET_ERRNO | (code))

static inline hw_buf compile_built_in(const char *name, const char *machine)
{
    HW_AUTO(hw_json) *profile = NULL;
    hw_buf program = { 0 };
    hw_error err;
    if (hw_seccomp_load(NULL, name, &profile, &err) < 0 ||
        hw_seccomp_compile(profile, machine, &program, &err) < 0)
        fail_msg("%s", err.message);
    return program;
}

static inline uint32_t verdict_on(const hw_buf *program, struct seccomp_data call)
{
    uint32_t value = 0;
    struct sock_filter step;
    for (size_t at = 0; at < program->size / sizeof step; at++) {
        memcpy(&step, program->data + at * sizeof step, sizeof step);
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            memcpy(&value, (const char *)&call + step.k, sizeof value);
            break;
        case BPF_ALU | BPF_AND:
            value &= step.k;
            break;
        case BPF_JMP:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ:
            at += value == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT:
            at += value > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE:
            at += value >= step.k ? step.jt : step.jf;
            break;
        case BPF_RET:
            return step.k;
        default:
            fail_msg("unknown instruction %#x", step.code);
        }
    }
    fail_msg("the filter has no verdict");
    return 0;
}

static inline uint32_t verdict(const hw_buf *program, const char *machine, const char *name,
                               uint64_t first, uint64_t second)
{
    uint32_t arch = seccomp_arch_resolve_name(machine);
    int number = seccomp_syscall_resolve_name_arch(arch, name);
    if (number < 0)
        fail_msg("%s has no %s", machine, name);
    return verdict_on(program, (struct seccomp_data){ number, arch, 0, { first, second } });
}
