/* Sharing the host's namespace would open its loopback, where the approvals service listens. */
#include "backends/oci/runtime.h"

#include <fcntl.h>
#include <stdio.h>

int hw_slirp_find(char **out, hw_error *err)
{
    int rc = hw_oci_find_program("slirp4netns", NULL, out, err);
    if (rc == -ENOENT)
        return hw_fail(err, rc,
                       "with no engine, sandbox.network: full needs slirp4netns; install it (sudo "
                       "apt install slirp4netns), or use sandbox.network: restricted");
    return rc;
}

int hw_slirp_start(pid_t pid, hw_deadline deadline, hw_child **out, hw_error *err)
{
    HW_AUTO_FREE char *path = NULL;
    int rc = hw_slirp_find(&path, err);
    if (rc < 0)
        return rc;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return hw_fail_errno(err, "create a pipe");
    HW_AUTO_FD int ready_fd = ends[0];
    HW_AUTO_FD int readying_fd = ends[1];
    char target[16];
    (void)snprintf(target, sizeof target, "%d", pid);
    /* It parses the guest's packets, so it is confined too. */
    const char *const argv[] = {
        path,
        "--configure",
        "--mtu=65520",
        "--disable-host-loopback",
        "--enable-sandbox",
        "--enable-seccomp",
        "--ready-fd=3",
        target,
        "eth0",
        NULL,
    };
    HW_AUTO(hw_child) *child = NULL;
    hw_process_spec spec = { .argv = argv,
                             .env = (const char *[]){ NULL },
                             .folder = "/",
                             .extra_fds = &readying_fd,
                             .extra_fd_count = 1 };
    /* Its sandbox is a tmpfs on /tmp, which would cover the host's if that is a shared mount. */
    rc = hw_oci_start_with_own_mounts(&spec, NULL, &child, err);
    if (rc < 0)
        return rc;

    struct pollfd fds[] = { { ready_fd, POLLIN, 0 },
                            { hw_child_descriptors(child).ended, POLLIN, 0 } };
    rc = hw_poll(fds, HW_COUNT(fds), deadline);
    if (rc == 0 && !fds[1].revents) {
        *out = HW_TAKE(child);
        return 0;
    }
    HW_AUTO_PROCESS hw_process_result end = { 0 };
    hw_child_stop(child, 0, &end);
    hw_child_read_errors(child, &end);
    return hw_fail(err, rc < 0 ? rc : -EIO, "slirp4netns gave the sandbox no network: %.600s",
                   hw_buf_text(&end.errors));
}
