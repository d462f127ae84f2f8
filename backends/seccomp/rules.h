/* Reads the parts of a profile strictly, into libseccomp's terms. */
#pragma once

#include <seccomp.h>

#include "base/json/json.h"

#define HW_SECCOMP_MAX_CONDITIONS 16

typedef struct hw_seccomp_rule {
    bool applies; /* to a process with no capabilities, on the given architecture */
    uint32_t action;
    const char *name;     /* or NULL */
    const hw_json *names; /* an array of strings, or NULL */
    struct scmp_arg_cmp conditions[HW_SECCOMP_MAX_CONDITIONS];
    unsigned condition_count;
} hw_seccomp_rule;

/* Whether the system call goes ahead. */
static inline bool hw_seccomp_permits(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

typedef struct hw_seccomp_machine {
    const char *name; /* as uname spells it */
    const char *docker_name;
    const char *oci_name;
    uint32_t token;
} hw_seccomp_machine;

int hw_seccomp_find_machine(const char *name, const hw_seccomp_machine **out, hw_error *err);

/* Checks the top level of a profile, and gives its default action. */
int hw_seccomp_read_default(const hw_json *profile, uint32_t *out, hw_error *err);
/* Reads one item of "syscalls". `out` borrows `json`. */
int hw_seccomp_read_rule(const hw_json *json, const hw_seccomp_machine *machine,
                         hw_seccomp_rule *out, hw_error *err);
