/*
 * A socket answers questions about the network namespace in which it was made, such as its
 * interfaces and addresses. So on a shared kernel the guest makes the pair, and sends us one end.
 * gVisor can send none out, and passes no such question on, so there it is the other way round.
 */
#include <string.h>
#include <sys/socket.h>

#include "backends/oci/container.h"

typedef struct message {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
} message;

static void message_init(message *m)
{
    *m = (message){ .data = { &m->byte, 1 } };
    m->header = (struct msghdr){
        .msg_iov = &m->data,
        .msg_iovlen = 1,
        .msg_control = m->control,
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
}

int hw_poll_unless_ended(int fd, short events, int ended_fd, hw_deadline deadline)
{
    struct pollfd fds[] = { { fd, events, 0 }, { ended_fd, POLLIN, 0 } };
    int rc = hw_poll(fds, HW_COUNT(fds), deadline);
    return rc == 0 && fds[1].revents ? -EPIPE : rc;
}

static int fail(int rc, hw_error *err)
{
    return hw_fail(err, rc, "cannot give the sandbox its socket: %s", strerrordesc_np(-rc));
}

int hw_socket_send_new(int via_fd, int ended_fd, hw_deadline deadline, int *out_fd, hw_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(-errno, err);
    HW_AUTO_FD int ours = ends[0];
    HW_AUTO_FD int theirs = ends[1];
    message m;
    message_init(&m);
    struct cmsghdr *rights = (struct cmsghdr *)m.control;
    *rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof theirs),
                                .cmsg_level = SOL_SOCKET,
                                .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(rights), &theirs, sizeof theirs);
    while (sendmsg(via_fd, &m.header, MSG_NOSIGNAL) < 0) {
        int rc =
            errno == EAGAIN ? hw_poll_unless_ended(via_fd, POLLOUT, ended_fd, deadline) : -errno;
        if (rc < 0)
            return fail(rc, err);
    }
    *out_fd = hw_fd_take(&ours);
    return 0;
}

static bool has_option(int fd, int name, int wanted)
{
    int value = 0;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof value }) == 0 &&
           value == wanted;
}

int hw_socket_receive(int via_fd, int ended_fd, hw_deadline deadline, int *out_fd, hw_error *err)
{
    message m;
    message_init(&m);
    int rc = hw_poll_unless_ended(via_fd, POLLIN, ended_fd, deadline);
    ssize_t got = rc == 0 ? recvmsg(via_fd, &m.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) : 0;
    if (got <= 0)
        return fail(rc < 0 ? rc : -EPIPE, err);
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&m.header);
    if (!rights || rights->cmsg_type != SCM_RIGHTS)
        return fail(m.header.msg_flags & MSG_CTRUNC ? -EMFILE : -EPROTO, err);
    HW_AUTO_FD int fd = -1;
    memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    if (!has_option(fd, SO_DOMAIN, AF_UNIX) || !has_option(fd, SO_TYPE, SOCK_SEQPACKET))
        return fail(-EPROTO, err);
    *out_fd = hw_fd_take(&fd);
    return 0;
}
