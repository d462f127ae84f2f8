#include "backends/oci/cgroup.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "base/os/file.h"

#define MOUNT "/sys/fs/cgroup"
#define MAX_FILE_SIZE ((size_t)1 << 20)
#define REMOVAL_RETRY_MS 2
#define SCOPE ".scope"
#define SYSTEMD_GRACE_MS 5000
#define OR_ENGINE ", or use a container engine"
#define USER_MANAGER "/user.slice/user-%u.slice/user@%u.service"
#define DELEGATE_CURE                                                                              \
    "delegate the %s controller to this user (`sudo systemctl edit user@.service`, with "          \
    "Delegate=cpu memory pids under [Service], then log in again)"

bool hw_cgroup_is_v2(void)
{
    return access(MOUNT "/cgroup.controllers", F_OK) == 0;
}

char *hw_cgroup_file(const char *controller, const char *path, const char *name)
{
    return hw_cgroup_is_v2() ? hw_format(MOUNT "%s/%s", path, name)
                             : hw_format(MOUNT "/%s%s/%s", controller, path, name);
}

int64_t hw_cgroup_field(const char *text, const char *key)
{
    size_t size = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
        if (strncmp(line, key, size) == 0 && line[size] >= '0' && line[size] <= '9')
            return strtoll(line + size, NULL, 10);
    return -1;
}

static int read_file(const char *controller, const char *path, const char *name, hw_buf *out)
{
    HW_AUTO_FREE char *file = hw_cgroup_file(controller, path, name);
    return file ? hw_file_read(file, MAX_FILE_SIZE, out, NULL) : -ENOMEM;
}

/* ---- Where containers go ---- */

/* The runtime makes a parent that is missing. */
static bool can_create_in(const char *path)
{
    HW_AUTO_FREE char *folder = hw_cgroup_file("memory", path, "");
    for (char *slash; folder && (slash = strrchr(folder, '/')); *slash = '\0')
        if (access(folder, F_OK) == 0)
            return access(folder, W_OK) == 0;
    return false;
}

static bool has_user_manager(void)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");
    HW_AUTO_FREE char *socket = folder ? hw_path_join(folder, "systemd/private") : NULL;
    return socket && access(socket, F_OK) == 0;
}

/* A cgroup that has processes can have no limited children, so it is the one above ours. */
static char *above_our_own(void)
{
    HW_AUTO_BUF hw_buf own = { 0 };
    const char *line = hw_file_read("/proc/self/cgroup", MAX_FILE_SIZE, &own, NULL) == 0
                           ? strstr(hw_buf_text(&own), "0::/")
                           : NULL;
    return line ? strndup(line + 3, (size_t)(strrchr(line, '/') - line - 3)) : strdup("");
}

static int take_named(const char *named, char **out, hw_error *err)
{
    if (strncmp(named, MOUNT "/", strlen(MOUNT "/")) == 0 || *named != '/' || strstr(named, ".."))
        return hw_fail(err, -EINVAL,
                       "HATCHWAY_CGROUP is '%s'; give a path as /proc/self/cgroup shows them, "
                       "such as /jobs/sandboxes",
                       named);
    size_t size = strlen(named);
    while (size > 0 && named[size - 1] == '/')
        size--;
    *out = strndup(named, size);
    return 0;
}

static int explain_no_parent(const hw_cgroup_parent *parent, bool is_named, hw_error *err)
{
    if (is_named)
        return hw_fail(err, -EACCES,
                       "this user cannot create a cgroup in %s/, so no limit would hold; delegate "
                       "it to them, or correct HATCHWAY_CGROUP",
                       parent->path);
    if (geteuid() == 0)
        return hw_fail(err, -EACCES,
                       MOUNT
                       " is missing or read-only, as in an ordinary container, so no limit "
                       "would hold; run this on the host or in a privileged container" OR_ENGINE);
    if (!parent->is_v2)
        return hw_fail(err, -EACCES,
                       "under cgroup v1 only root can limit a container; boot with "
                       "systemd.unified_cgroup_hierarchy=1, run as root" OR_ENGINE);
    return hw_fail(err, -EACCES,
                   "this user has no systemd session and no delegated cgroup, so no limit would "
                   "hold; run `sudo loginctl enable-linger $USER` and set "
                   "XDG_RUNTIME_DIR=/run/user/%u, or give the service Delegate=yes and "
                   "DelegateSubgroup=main" OR_ENGINE,
                   geteuid());
}

static bool has_word(const char *list, const char *word)
{
    for (size_t size; *list; list += size + (list[size] != '\0'))
        if ((size = strcspn(list, " \n")) == strlen(word) && strncmp(list, word, size) == 0)
            return true;
    return false;
}

/* Asked before a start, because crun and runc would fail with no word of the cure. */
static int check_delegated(uid_t uid, hw_error *err)
{
    static const char *const needed[] = { "cpu", "memory", "pids" };
    HW_AUTO_FREE char *manager = hw_format(USER_MANAGER, uid, uid);
    HW_AUTO_BUF hw_buf list = { 0 };
    if (!manager)
        return hw_fail_memory(err);
    (void)read_file("", manager, "cgroup.controllers", &list);
    for (size_t i = 0; i < HW_COUNT(needed); i++)
        if (!has_word(hw_buf_text(&list), needed[i]))
            return hw_fail(err, -ENOTSUP,
                           "this user's systemd cannot limit a sandbox; " DELEGATE_CURE, needed[i]);
    return 0;
}

int hw_cgroup_find_parent(hw_cgroup_parent *out, hw_error *err)
{
    hw_cgroup_parent parent = { .is_v2 = hw_cgroup_is_v2() };
    HW_AUTO_FREE char *path = NULL;
    const char *named = getenv("HATCHWAY_CGROUP");
    bool is_named = named && *named;
    uid_t uid = geteuid();
    if (is_named) {
        int rc = take_named(named, &path, err);
        if (rc < 0)
            return rc;
    } else if (uid == 0 || !parent.is_v2) {
        /* Under v2, systemd would take a controller from any cgroup that is right below the top. */
        path = strdup(parent.is_v2 ? "/hatchway" : "");
    } else if (has_user_manager()) {
        int rc = check_delegated(uid, err);
        if (rc < 0)
            return rc;
        parent.by_systemd = true;
        path = hw_format(USER_MANAGER "/user.slice", uid, uid);
    } else {
        path = above_our_own();
    }
    if (!path)
        return hw_fail_memory(err);
    parent.path = path;
    if (!parent.by_systemd && !can_create_in(path))
        return explain_no_parent(&parent, is_named, err);
    *out = parent;
    out->path = HW_TAKE(path);
    return 0;
}

char *hw_cgroup_path(const hw_cgroup_parent *parent, const char *name)
{
    return hw_format("%s/%s%s", parent->path, name, parent->by_systemd ? SCOPE : "");
}

/* ---- Reading the limits back ---- */

typedef struct limit {
    const char *what, *controller;
    const char *file;
    int64_t most;
} limit;

/*
 * The process's own cgroup, or NULL unless that is `path` or below it. `membership` is
 * /proc/PID/cgroup, in which a cgroup namespace may change all but our own name.
 */
static char *cgroup_within(const char *membership, const char *controller, const char *path)
{
    HW_AUTO_FREE char *lines = strdup(membership);
    const char *own_name = strrchr(path, '/');
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&controllers, ","));)
            if (strcmp(name, hw_cgroup_is_v2() ? "" : controller) == 0) {
                const char *found = strstr(line, own_name);
                return found ? hw_format("%s%s", path, found + strlen(own_name)) : NULL;
            }
    }
    return NULL;
}

static bool has_swap(void)
{
    struct sysinfo host;
    return sysinfo(&host) < 0 || host.totalswap > 0;
}

static int explain_dropped(const limit *l, hw_error *err)
{
    if (strcmp(l->what, "swap") == 0)
        return hw_fail(err, -ENOTSUP,
                       "the sandbox could swap past its memory limit; enable swap accounting "
                       "(boot with swapaccount=1)");
    if (geteuid() != 0)
        return hw_fail(err, -ENOTSUP,
                       "the runtime has not limited the sandbox's %s; " DELEGATE_CURE, l->what,
                       l->controller);
    return hw_fail(err, -ENOTSUP,
                   "the runtime has not limited the sandbox's %s; enable the %s cgroup controller, "
                   "or name a cgroup that has it in HATCHWAY_CGROUP, and see that "
                   "sandbox.runtime does not switch cgroups off",
                   l->what, l->controller);
}

static int check_limit_in(const char *path, const limit *l, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = read_file(l->controller, path, l->file, &text);
    if (rc == -ENOENT && strcmp(l->what, "swap") == 0 && !has_swap())
        return 0;
    if (rc < 0 && rc != -ENOENT)
        return hw_fail(err, rc, "cannot read the sandbox's %s: %s", l->file, strerrordesc_np(-rc));
    /* No limit is "max", -1, or a huge number. */
    int64_t value = hw_cgroup_field(hw_buf_text(&text), "");
    return value >= 0 && value <= l->most ? 0 : explain_dropped(l, err);
}

/* Under systemd, crun puts the container below its scope, and bans swap only there. */
static int check_limit(const char *path, const char *membership, const limit *l, hw_error *err)
{
    HW_AUTO_FREE char *own = cgroup_within(membership, l->controller, path);
    if (!own)
        return explain_dropped(l, err);
    return check_limit_in(path, l, NULL) == 0 ? 0 : check_limit_in(own, l, err);
}

/* The quota means nothing without it. */
static int64_t cpu_period_us(const char *path)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    (void)read_file("cpu", path, hw_cgroup_is_v2() ? "cpu.max" : "cpu.cfs_period_us", &text);
    const char *space = strchr(hw_buf_text(&text), ' ');
    return hw_cgroup_field(space ? space + 1 : hw_buf_text(&text), "");
}

int hw_cgroup_verify(const char *path, pid_t pid, const hw_hardening *wanted, hw_error *err)
{
    HW_AUTO_FREE char *file = hw_format("/proc/%d/cgroup", pid);
    HW_AUTO_BUF hw_buf membership = { 0 };
    int rc = file ? hw_file_read(file, MAX_FILE_SIZE, &membership, err) : hw_fail_memory(err);
    bool v2 = hw_cgroup_is_v2();
    /* systemd rounds a quota up, to a hundredth of a processor. */
    int64_t millicpus = (wanted->millicpus + 9) / 10 * 10;
    const limit limits[] = {
        { "memory", "memory", v2 ? "memory.max" : "memory.limit_in_bytes", wanted->memory_bytes },
        { "swap", "memory", v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
          wanted->memory_and_swap_bytes - (v2 ? wanted->memory_bytes : 0) },
        { "processes", "pids", "pids.max", wanted->host_tasks },
        { "CPU time", "cpu", v2 ? "cpu.max" : "cpu.cfs_quota_us",
          millicpus * cpu_period_us(path) / 1000 },
    };
    for (size_t i = 0; rc == 0 && i < HW_COUNT(limits); i++)
        rc = check_limit(path, hw_buf_text(&membership), &limits[i], err);
    return rc;
}

int hw_cgroup_cpu_time(const char *path, int64_t *out_ns)
{
    bool v2 = hw_cgroup_is_v2();
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = read_file("cpuacct", path, v2 ? "cpu.stat" : "cpuacct.usage", &text);
    int64_t used = hw_cgroup_field(hw_buf_text(&text), v2 ? "usage_usec " : "");
    if (rc < 0 || used < 0)
        return rc < 0 ? rc : -ENODATA;
    *out_ns = v2 ? used * 1000 : used;
    return 0;
}

/* ---- Ending it ---- */

/* The id may have gone to another process since the list was read. */
static void kill_member(long pid, const char *name)
{
    HW_AUTO_FD int pidfd = (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);
    HW_AUTO_FREE char *file = hw_format("/proc/%ld/cgroup", pid);
    HW_AUTO_BUF hw_buf membership = { 0 };
    if (pidfd >= 0 && file && hw_file_read(file, MAX_FILE_SIZE, &membership, NULL) == 0 &&
        strstr(hw_buf_text(&membership), name))
        (void)syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
}

/* Calls `visit` for the folder and the cgroups below it, lowest first. Gives the last failure. */
static int walk(const char *folder, const char *name, int (*visit)(const char *, const char *))
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        bool is_child = entry->d_type == DT_DIR && entry->d_name[0] != '.';
        HW_AUTO_FREE char *child = is_child ? hw_path_join(folder, entry->d_name) : NULL;
        if (child)
            (void)walk(child, name, visit);
    }
    /* First, since a process that has run out of descriptors must still be able to do this. */
    (void)closedir(listing);
    return visit(folder, name);
}

static int kill_members(const char *folder, const char *name)
{
    HW_AUTO_FREE char *file = hw_path_join(folder, "cgroup.procs");
    HW_AUTO_BUF hw_buf list = { 0 };
    if (file && hw_file_read(file, MAX_FILE_SIZE, &list, NULL) == 0 && list.size > 0)
        for (char *rest = list.data, *line; (line = strsep(&rest, "\n")) && *line;)
            kill_member(strtol(line, NULL, 10), name);
    return 0;
}

static int kill_and_remove(const char *folder, const char *name)
{
    (void)kill_members(folder, name);
    if (rmdir(folder) == 0 || errno == ENOENT)
        return 0;
    /* No cgroup says that: where a hierarchy is hidden, crun makes plain folders in its place. */
    return errno == ENOTEMPTY ? hw_tree_remove(AT_FDCWD, folder) : -errno;
}

void hw_cgroup_kill(const char *path)
{
    HW_AUTO_FREE char *folder = hw_cgroup_file("memory", path, "");
    if (folder)
        (void)walk(folder, strrchr(path, '/'), kill_members);
}

static int remove_from(const char *controller, const char *path, hw_deadline deadline)
{
    HW_AUTO_FREE char *folder = hw_cgroup_file(controller, path, "");
    int rc = folder ? -EBUSY : -ENOMEM;
    /* Cgroup v1 has no event for the end of the last process. */
    while (folder && (rc = walk(folder, strrchr(path, '/'), kill_and_remove)) == -EBUSY &&
           hw_deadline_check(deadline) == 0)
        (void)hw_poll(NULL, 0, hw_deadline_in(REMOVAL_RETRY_MS, -1));
    return rc;
}

/* systemd ends a scope when it sees the cgroup empty. Were that removed first, the unit would stay.
 */
static void let_systemd_remove(const char *path)
{
    HW_AUTO_FREE char *folder = hw_cgroup_file("memory", path, "");
    hw_deadline grace = hw_deadline_in(SYSTEMD_GRACE_MS, -1);
    while (folder && access(folder, F_OK) == 0 && hw_deadline_check(grace) == 0) {
        hw_cgroup_kill(path);
        (void)hw_poll(NULL, 0, hw_deadline_in(REMOVAL_RETRY_MS, -1));
    }
}

int hw_cgroup_remove(const char *path, hw_deadline deadline, hw_error *err)
{
    if (strstr(basename(path), SCOPE))
        let_systemd_remove(path);
    int rc = remove_from("memory", path, deadline);
    bool has_more = rc == 0 && !hw_cgroup_is_v2();
    HW_AUTO(DIR) *hierarchies = has_more ? opendir(MOUNT) : NULL;
    if (has_more && !hierarchies)
        rc = -errno;
    for (const char *name; rc == 0 && hierarchies && (name = hw_tree_next(hierarchies));)
        rc = remove_from(name, path, deadline);
    errno = -rc;
    return rc < 0 ? hw_fail_errno(err, "cannot remove the cgroup %s", path) : 0;
}
