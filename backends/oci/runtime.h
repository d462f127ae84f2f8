/* The program that runs a bundle, and what we give it. */
#pragma once

#include "backends/image/rootfs.h"
#include "backends/oci/cgroup.h"
#include "base/os/process.h"

typedef enum hw_oci_family {
    HW_OCI_CRUN,
    HW_OCI_RUNC,
    HW_OCI_RUNSC,
} hw_oci_family;

typedef struct hw_oci_runtime {
    hw_oci_family family;
    const char *name; /* as the settings have it, else its family's */
    char *path;
} hw_oci_runtime;

#define HW_OCI_MAX_CANDIDATES 2

/* Gives the one that the settings name, or else those installed of crun and runc, best first. */
int hw_oci_runtime_find(const hw_sandbox_config *config, int cancel_fd,
                        hw_oci_runtime out[HW_OCI_MAX_CANDIDATES], size_t *count, hw_error *err);
/* Appends the first line of its `--version`. */
int hw_oci_runtime_version(const char *path, int cancel_fd, hw_buf *out, hw_error *err);
/* Like hw_path_find_program(), and in the folders that an ordinary user's PATH lacks. */
int hw_oci_find_program(const char *name, const char *folder, char **out, hw_error *err);

/* ---- A bundle: the folder that describes one container ---- */

/* Files in it. */
#define HW_BUNDLE_PID "pid"
#define HW_BUNDLE_CGROUP "cgroup"

typedef struct hw_bundle {
    const hw_sandbox_config *config;
    const hw_oci_runtime *runtime;
    const hw_cgroup_parent *parent;
    const char *name;
    const char *path; /* of the folder */
    char *cgroup;
    hw_hardening hardening;
    bool is_rootless;
} hw_bundle;

/* Writes its files. Gives a filter in `guest_filter` if the runtime will apply none. */
int hw_bundle_write(const hw_bundle *bundle, int folder_fd, const hw_container_spec *spec,
                    const hw_rootfs *rootfs, const hw_json *seccomp_profile, hw_buf *guest_filter,
                    hw_error *err);
/* The guest's user, as the guest sees it. */
void hw_bundle_guest_ids(const hw_bundle *bundle, uid_t *uid, gid_t *gid);

/*
 * Starts the runtime, which stays until the container has ended and then removes it. `pipes`, if
 * not NULL, become the guest's descriptors 3 and 4; under runsc it must be NULL.
 */
int hw_oci_runtime_start(const hw_bundle *bundle, const int pipes[2], hw_child **out,
                         hw_error *err);
/* Starts a process that kills what is in the container's cgroup, should we die before we free it.
 */
int hw_oci_guard_start(const hw_bundle *bundle, hw_child **out, hw_error *err);

/* As hw_child_start(), but nothing that it mounts spreads. `covered`, if given, is empty there. */
int hw_oci_start_with_own_mounts(const hw_process_spec *spec, const char *covered, hw_child **out,
                                 hw_error *err);

/* ---- `sandbox.network: full` ---- */

#define HW_GUEST_RESOLV_CONF "nameserver 10.0.2.3\n"

/* Fails, with the cure, unless slirp4netns is installed. */
int hw_slirp_find(char **out, hw_error *err);
/* Connects the network namespace of `pid` to the outside, and never to the host's loopback. */
int hw_slirp_start(pid_t pid, hw_deadline deadline, hw_child **out, hw_error *err);
