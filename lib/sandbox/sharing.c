#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "sandbox/sandbox.h"

#define MAX_NOTE 16384

/* One file for each engine. It holds the circumstances, a line break and the reason. */
typedef struct note {
    char *path;
    hw_buf circumstances;
} note;

static void note_clear(note *n)
{
    free(n->path);
    hw_buf_clear(&n->circumstances);
}
#define AUTO_NOTE __attribute__((cleanup(note_clear)))

static bool note_init(note *n, hw_backend *backend)
{
    HW_AUTO_BUF hw_buf engine = { 0 };
    HW_AUTO_FREE char *cache = NULL;
    hw_digest name;
    struct stat mounts;
    if (!backend->ops->locate || backend->ops->locate(backend, &engine, NULL) < 0 ||
        hw_dir_xdg("XDG_CACHE_HOME", ".cache", &cache, NULL) < 0 ||
        hw_sha256(engine.data, engine.size, &name, NULL) < 0 ||
        stat("/proc/self/ns/mnt", &mounts) < 0)
        return false;
    hw_buf_printf(&n->circumstances, "%ju %u %s ", (uintmax_t)mounts.st_ino, geteuid(),
                  hw_live_folder_parent());
    n->path = hw_format("%s/unshared-%.32s", cache, name.hex);
    return hw_file_read("/proc/sys/kernel/random/boot_id", MAX_NOTE, &n->circumstances, NULL) ==
               0 &&
           n->path && !n->circumstances.failed;
}

static bool recall(hw_backend *backend, hw_error *why)
{
    AUTO_NOTE note n = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    if (!note_init(&n, backend) || hw_file_read(n.path, MAX_NOTE, &text, NULL) < 0 ||
        strncmp(hw_buf_text(&text), hw_buf_text(&n.circumstances), n.circumstances.size) != 0)
        return false;
    return hw_fail(why, true, "%s", hw_buf_text(&text) + n.circumstances.size);
}

static void set(hw_sharing *sharing, const hw_error *why)
{
    HW_LOCK(&sharing->mutex);
    sharing->consulted = true;
    sharing->ruled_out = why;
    if (why)
        sharing->why = *why;
}

bool hw_sharing_is_ruled_out(hw_sharing *sharing, hw_backend *backend, hw_error *why)
{
    pthread_mutex_lock(&sharing->mutex);
    bool consulted = sharing->consulted;
    bool ruled_out = sharing->ruled_out;
    *why = sharing->why;
    pthread_mutex_unlock(&sharing->mutex);
    if (!consulted) {
        ruled_out = recall(backend, why);
        set(sharing, ruled_out ? why : NULL);
    }
    return ruled_out;
}

void hw_sharing_rule_out(hw_sharing *sharing, hw_backend *backend, const hw_error *why)
{
    set(sharing, why);
    AUTO_NOTE note n = { 0 };
    HW_AUTO_FREE char *folder = note_init(&n, backend) ? strdup(n.path) : NULL;
    hw_buf_add_text(&n.circumstances, why->message);
    if (folder && hw_dir_create(dirname(folder), NULL) == 0)
        (void)hw_file_replace(n.path, n.circumstances.data, n.circumstances.size, NULL);
}

void hw_sharing_forget(hw_sharing *sharing, hw_backend *backend)
{
    set(sharing, NULL);
    AUTO_NOTE note n = { 0 };
    if (note_init(&n, backend))
        (void)unlink(n.path);
}
