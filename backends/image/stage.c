/*
 * Each list of requirements has a folder, and the lock on that folder makes builds take turns. The
 * folder itself stays, so that everyone locks the same one; the work is done one level below.
 */
#include "backends/image/stage.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fork.h"
#include "base/os/file.h"
#include "base/os/process.h"

#define LOCK_RETRY_MS 50
#define WORK "work"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW)

#define OLDEST_MINOR 9
#define MAX_OUTPUT ((size_t)1 << 30)
#define CURE "install python3 (3.9 or later), or set sandbox.image to an image that has it"

int hw_python_find(char **out, hw_error *err)
{
    int rc = hw_path_find_program("python3", getenv("PATH"), NULL, out, err);
    if (rc == -ENOENT)
        return hw_fail(err, rc, "there is no python3 on PATH to build the image from; " CURE);
    return rc;
}

static int run(const char *const *argv, const char *input, hw_deadline deadline, hw_buf *out,
               hw_error *err)
{
    const hw_process_spec spec = {
        .argv = argv,
        .input = input,
        .input_size = input ? strlen(input) : 0,
        .output_limit = MAX_OUTPUT,
    };
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    int rc = hw_process_run(&spec, deadline, &result, err);
    if (rc < 0)
        return rc;
    if (result.exit_code != 0 || result.output_cut) {
        /* The last line of a traceback is the one that names the cause. */
        const char *errors = hw_buf_text(&result.errors);
        const char *last = strstr(errors, "Traceback") ? strrchr(errors, '\n') : NULL;
        return hw_fail(err, -ENOEXEC, "%.600s", last ? last + 1 : *errors ? errors : "it failed");
    }
    *out = result.output;
    result.output = (hw_buf){ 0 };
    return 0;
}

/* -I -S: neither the working folder, PYTHON* variables nor installed packages have any say. */
static int run_script(const char *python, const char *name, const char *input, hw_deadline deadline,
                      hw_buf *out, hw_error *err)
{
    const char *script = hw_embedded_find(hw_image_scripts, name)->text;
    const char *const argv[] = { python, "-I", "-S", "-B", "-Xutf8", "-c", script, NULL };
    return run(argv, input, deadline, out, err);
}

/* An old Python cannot even parse our scripts, so its version is asked for after a failure. */
static int check_version(const char *launcher, hw_deadline deadline, hw_error *err)
{
    static const char lead[] = "Python 3.";
    HW_AUTO_BUF hw_buf answer = { 0 };
    (void)run((const char *const[]){ launcher, "-V", NULL }, NULL, deadline, &answer, NULL);
    const char *version = hw_buf_text(&answer);
    if (strncmp(version, lead, strlen(lead)) == 0 &&
        strtol(version + strlen(lead), NULL, 10) < OLDEST_MINOR)
        return hw_fail(err, -ENOTSUP, "%s is %.*s, which is too old; " CURE, launcher,
                       (int)strcspn(version, "\n"), version);
    return 0;
}

/* Installs `packages` below `folder`, and gives what install.py prints. `out` starts empty. */
static int hw_python_install(const char *launcher, const char *folder, const char *const *packages,
                             hw_deadline deadline, hw_buf *out, hw_error *err)
{
    /* No -S here: pip is an installed package. */
    const char *script = hw_embedded_find(hw_image_scripts, "install.py")->text;
    const char *const head[] = { launcher, "-I", "-B", "-Xutf8", "-c", script, folder };
    size_t count = 0;
    while (packages[count])
        count++;
    HW_AUTO_FREE const char **argv = calloc(HW_COUNT(head) + count + 1, sizeof *argv);
    if (!argv)
        return hw_fail_memory(err);
    memcpy(argv, head, sizeof head);
    memcpy(argv + HW_COUNT(head), packages, count * sizeof *argv);

    int rc = run(argv, NULL, deadline, out, err);
    if (rc == -ENOEXEC && check_version(launcher, deadline, err) < 0)
        return -ENOTSUP;
    return rc < 0 ? hw_wrap(err, rc, "cannot install sandbox.packages") : 0;
}

/* `installed` is what install.py printed. */
static int list_fonts(const char *launcher, const char *installed, hw_deadline deadline,
                      hw_error *err)
{
    HW_AUTO_BUF hw_buf nothing = { 0 };
    int rc = run_script(launcher, "fonts.py", installed, deadline, &nothing, err);
    return rc < 0 ? hw_wrap(err, rc, "cannot list matplotlib's fonts") : 0;
}

int hw_python_survey(const char *launcher, const char *installed, hw_deadline deadline,
                     hw_json **out, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = run_script(launcher, "survey.py", installed, deadline, &text, err);
    if (rc == -ETIMEDOUT || rc == -ECANCELED || rc == -ENOMEM)
        return hw_wrap(err, rc, "cannot survey %s", launcher);

    HW_AUTO(hw_json) *manifest = NULL;
    if (rc == 0 && (hw_json_parse(hw_buf_text(&text), text.size, NULL, &manifest, NULL) < 0 ||
                    !hw_json_get_text(manifest, "interpreter", NULL)))
        rc = hw_fail(err, -ENOEXEC, "it did not answer as Python would");
    if (rc < 0 && check_version(launcher, deadline, err) < 0)
        return -ENOTSUP;
    if (rc < 0)
        return hw_wrap(err, -ENOEXEC, "cannot build the image from %s; repair or " CURE, launcher);
    *out = HW_TAKE(manifest);
    return 0;
}

int hw_python_compile(const hw_json *manifest, hw_deadline deadline, hw_buf *out, hw_error *err)
{
    HW_AUTO_FREE char *input = hw_json_print(manifest);
    if (!input)
        return hw_fail_memory(err);
    const char *python = hw_json_get_text(manifest, "interpreter", "");
    int rc = run_script(python, "bytecode.py", input, deadline, out, err);
    return rc < 0 ? hw_wrap(err, rc, "cannot compile the image's sources with %s", python) : 0;
}

struct hw_stage {
    const char *const *packages;
    hw_events *events;
    char *list; /* for people */
    char *work; /* set once the lock is ours */
    int lock_fd;
};

static char *list_of(const char *const *packages)
{
    HW_AUTO_BUF hw_buf list = { 0 };
    for (; *packages; packages++)
        hw_buf_printf(&list, "%s%s", list.size ? ", " : "", *packages);
    return hw_buf_take(&list);
}

/* Removes what killed builds have left. */
static void sweep(const char *stages)
{
    HW_AUTO(DIR) *folder = opendir(stages);
    for (const char *name; folder && (name = hw_tree_next(folder));) {
        HW_AUTO_PRIVATE_FD int fd = hw_fd_open_private(dirfd(folder), name, FOLDER_FLAGS);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            (void)hw_tree_remove(fd, WORK);
    }
}

int hw_folder_lock(int fd, hw_events *events, const char *awaited, hw_deadline deadline,
                   hw_error *err)
{
    for (bool said = false; flock(fd, LOCK_EX | LOCK_NB) < 0; said = true) {
        if (errno != EWOULDBLOCK)
            return hw_fail_errno(err, "cannot lock a folder in the cache");
        if (!said)
            hw_events_say(events, "progress", "waiting for %s", awaited);
        (void)hw_poll(NULL, 0, hw_deadline_in(LOCK_RETRY_MS, deadline.cancel_fd));
        int rc = hw_deadline_check(deadline);
        if (rc < 0)
            return hw_fail(err, rc, "gave up waiting for %s", awaited);
    }
    return 0;
}

static int open_folder(hw_stage *stage, char **out, hw_error *err)
{
    HW_AUTO_FREE char *cache = NULL;
    hw_digest key;
    int rc = hw_dir_xdg("XDG_CACHE_HOME", ".cache", &cache, err);
    if (rc == 0)
        rc = hw_sha256(stage->list, strlen(stage->list), &key, err);
    if (rc < 0)
        return rc;
    HW_AUTO_FREE char *stages = hw_format("%s/stages", cache);
    HW_AUTO_FREE char *folder = hw_format("%s/stages/%.16s", cache, key.hex);
    rc = stages && folder ? hw_dir_create(folder, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;

    struct stat status;
    stage->lock_fd = hw_fd_open_private(AT_FDCWD, folder, FOLDER_FLAGS);
    if (stage->lock_fd < 0 || fstat(stage->lock_fd, &status) < 0)
        return hw_fail_errno(err, "cannot open %s", folder);
    /* Its owner could choose what goes into our image. */
    if (status.st_uid != geteuid())
        return hw_fail(err, -EPERM, "%s belongs to another user", folder);
    sweep(stages);
    *out = HW_TAKE(folder);
    return 0;
}

int hw_stage_new(const char *const *packages, hw_events *events, hw_deadline deadline,
                 hw_stage **out, hw_error *err)
{
    HW_AUTO(hw_stage) *stage = malloc(sizeof *stage);
    if (!stage)
        return hw_fail_memory(err);
    *stage = (hw_stage){ packages, events, list_of(packages), .lock_fd = -1 };
    if (!stage->list)
        return hw_fail_memory(err);

    HW_AUTO_FREE char *folder = NULL;
    int rc = open_folder(stage, &folder, err);
    if (rc < 0)
        return hw_wrap(err, rc, "sandbox.packages needs a cache folder (set XDG_CACHE_HOME)");
    HW_AUTO_FREE char *awaited = hw_format("another build with %s", stage->list);
    rc = awaited ? hw_folder_lock(stage->lock_fd, events, awaited, deadline, err)
                 : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    stage->work = hw_path_join(folder, WORK);
    if (!stage->work)
        return hw_fail_memory(err);
    *out = HW_TAKE(stage);
    return 0;
}

void hw_stage_free(hw_stage *stage)
{
    if (!stage)
        return;
    if (stage->work)
        (void)hw_tree_remove(stage->lock_fd, WORK);
    hw_fd_close_private(&stage->lock_fd);
    free(stage->work);
    free(stage->list);
    free(stage);
}

const char *const *hw_stage_packages(const hw_stage *stage)
{
    return stage ? stage->packages : NULL;
}

int hw_stage_install(const hw_stage *stage, const char *launcher, hw_deadline deadline, hw_buf *out,
                     hw_error *err)
{
    /* The build that we waited for may have been killed. */
    errno = -hw_tree_remove(stage->lock_fd, WORK);
    if (errno)
        return hw_fail_errno(err, "cannot empty %s", stage->work);
    int rc = hw_dir_create(stage->work, err);
    if (rc < 0)
        return rc;
    hw_events_say(stage->events, "progress", "installing %s with pip, once", stage->list);
    rc = hw_python_install(launcher, stage->work, stage->packages, deadline, out, err);
    return rc < 0 ? rc : list_fonts(launcher, out->data, deadline, err);
}
