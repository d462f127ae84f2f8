/*
 * The name covers everything but the bytecode, which follows from the sources and the interpreter.
 * Compiling can then wait until an engine turns out to lack the image.
 */
#include "backends/image/image.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "backends/image/stage.h"
#include "base/os/file.h"

/*
 * One small file for each way of choosing a Python and packages. It holds an image's name, the host
 * files behind that image, and a stamp over both. The hash is FNV-1a: only accidents need catching
 * in a user's own cache, and starting OpenSSL would cost more than all the rest.
 */

#define MAX_RECORD_SIZE ((size_t)1 << 20)
#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* Which Python this process would get. */
struct choice {
    uint64_t key;   /* what makes the choice; it names the cache file */
    uint64_t state; /* how those files look now */
};

struct hex {
    char text[17];
};

static struct hex hex_of(uint64_t hash)
{
    struct hex hex;
    (void)snprintf(hex.text, sizeof hex.text, "%016" PRIx64, hash);
    return hex;
}

static void mix(uint64_t *hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const unsigned char *)data)[i]) * FNV_PRIME;
}

static void mix_text(uint64_t *hash, const char *text)
{
    mix(hash, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* Follows links. Returns whether the file exists. */
static bool mix_file(uint64_t *hash, const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return false;
    mix(hash, &status.st_ino, sizeof status.st_ino);
    mix(hash, &status.st_size, sizeof status.st_size);
    mix(hash, &status.st_mtim, sizeof status.st_mtim);
    mix(hash, &status.st_ctim, sizeof status.st_ctim);
    return true;
}

/* Adds the file `name`, if it exists in the first `size` bytes of the path `folder`. */
static bool add_selector(struct choice *choice, const char *folder, size_t size, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%.*s/%s", (int)size, folder, name);
    if (length < 0 || (size_t)length >= sizeof path || !mix_file(&choice->state, path))
        return false;
    mix_text(&choice->key, path);
    return true;
}

static void add_nearest_version_file(struct choice *choice, const char *folder)
{
    size_t size = folder ? strlen(folder) : 0;
    while (folder && !add_selector(choice, folder, size, ".python-version")) {
        const char *slash = memrchr(folder, '/', size);
        if (!slash)
            return;
        size = (size_t)(slash - folder);
    }
}

/* A pyenv shim is the same file whichever version it starts. */
static void add_pyenv(struct choice *choice, const char *root, size_t root_size)
{
    HW_AUTO_FREE char *working_folder = get_current_dir_name();
    mix_text(&choice->key, getenv("PYENV_VERSION"));
    add_nearest_version_file(choice, getenv("PYENV_DIR"));
    add_nearest_version_file(choice, working_folder);
    add_selector(choice, root, root_size, "version");
    add_selector(choice, root, root_size, "versions"); /* "3.12" means the latest installed */
    mix_text(&choice->state, getenv("PATH"));          /* "system" means the next on PATH */
}

static struct choice choice_of(const char *launcher, const char *const *packages)
{
    struct choice choice = { FNV_BASIS, FNV_BASIS };
    mix_text(&choice.key, launcher);
    mix_text(&choice.key, getenv("LD_LIBRARY_PATH"));
    for (; packages && *packages; packages++)
        mix_text(&choice.key, *packages);
    mix_file(&choice.state, launcher);
    const char *shim = strstr(launcher, "/shims/python3");
    if (shim)
        add_pyenv(&choice, launcher, (size_t)(shim - launcher));
    for (const hw_embedded *script = hw_image_scripts; script->name; script++)
        mix(&choice.state, script->text, script->size);
    return choice;
}

static struct hex stamp_of(struct choice choice, const char *name, const hw_json *watch)
{
    uint64_t hash = choice.state;
    mix_text(&hash, name);
    HW_JSON_EACH (path, watch)
        mix_file(&hash, hw_json_text(path));
    return hex_of(hash);
}

static char *cache_folder(void)
{
    char *folder = NULL;
    return hw_dir_xdg("XDG_CACHE_HOME", ".cache", &folder, NULL) < 0 ? NULL : folder;
}

static char *record_path(const char *folder, struct choice choice)
{
    return folder ? hw_format("%s/image-%s.json", folder, hex_of(choice.key).text) : NULL;
}

static hw_json *read_record(struct choice choice)
{
    HW_AUTO_FREE char *folder = cache_folder();
    HW_AUTO_FREE char *path = record_path(folder, choice);
    HW_AUTO_FD int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json *record = NULL;
    /* Another user's record, in a shared folder, must not choose our image. */
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        hw_fd_read_all(fd, path, MAX_RECORD_SIZE, &text, NULL) == 0)
        (void)hw_json_parse(hw_buf_text(&text), text.size, NULL, &record, NULL);
    return record;
}

bool hw_image_recall(const char *const *packages, hw_image_name *out)
{
    HW_AUTO_FREE char *launcher = NULL;
    if (hw_python_find(&launcher, NULL) < 0)
        return false;
    struct choice choice = choice_of(launcher, packages);
    HW_AUTO(hw_json) *record = read_record(choice);
    const char *name = hw_json_get_text(record, "name", "");
    struct hex stamp = stamp_of(choice, name, hw_json_get(record, "watch"));
    if (strcmp(stamp.text, hw_json_get_text(record, "stamp", "")) != 0)
        return false;
    (void)snprintf(out->text, sizeof out->text, "%s", name);
    return true;
}

/*
 * Notes that `launcher` and `packages` give this image while the files in `watch` stay as they are.
 * A failure only costs the next run a survey, so it is not reported.
 */
static void hw_image_remember(const char *launcher, const char *const *packages,
                              const hw_json *watch, const hw_image_name *name)
{
    struct choice choice = choice_of(launcher, packages);
    HW_AUTO(hw_json) *record = hw_json_new_object();
    hw_json_put_text(record, "name", name->text);
    hw_json_put_text(record, "stamp", stamp_of(choice, name->text, watch).text);
    hw_json_put(record, "watch", hw_json_borrow(watch));

    HW_AUTO_FREE char *text = hw_json_print(record);
    HW_AUTO_FREE char *folder = cache_folder();
    HW_AUTO_FREE char *path = record_path(folder, choice);
    if (text && path && hw_dir_create(folder, NULL) == 0)
        (void)hw_file_replace(path, text, strlen(text), NULL);
}

/* ---- The image ---- */

struct hw_image {
    hw_json *manifest;
    hw_digest digest;
};

int hw_image_survey(const hw_stage *stage, hw_deadline deadline, hw_image **out, hw_error *err)
{
    HW_AUTO(hw_image) *image = calloc(1, sizeof *image);
    if (!image)
        return hw_fail_memory(err);
    HW_AUTO_FREE char *launcher = NULL;
    HW_AUTO_BUF hw_buf installed = { 0 };
    int rc = hw_python_find(&launcher, err);
    if (rc == 0 && stage)
        rc = hw_stage_install(stage, launcher, deadline, &installed, err);
    if (rc == 0)
        rc = hw_python_survey(launcher, installed.data, deadline, &image->manifest, err);
    if (rc == 0)
        rc = hw_tar_digest(image->manifest, deadline, &image->digest, err);
    if (rc < 0)
        return rc;

    hw_image_name name = hw_image_get_name(image);
    hw_image_remember(launcher, hw_stage_packages(stage), hw_json_get(image->manifest, "watch"),
                      &name);
    *out = HW_TAKE(image);
    return 0;
}

void hw_image_free(hw_image *image)
{
    if (image)
        hw_json_free(image->manifest);
    free(image);
}

hw_image_name hw_image_get_name(const hw_image *image)
{
    hw_image_name name;
    (void)snprintf(name.text, sizeof name.text, "hatchway-python:%.32s", image->digest.hex);
    return name;
}

const char *hw_image_describe(const hw_image *image)
{
    return hw_json_get_text(image->manifest, "description", "Python");
}

int hw_image_write(const hw_image *image, int fd, hw_deadline deadline, hw_error *err)
{
    HW_AUTO_BUF hw_buf bytecode = { 0 };
    hw_digest written;
    int rc = hw_python_compile(image->manifest, deadline, &bytecode, err);
    if (rc == 0)
        rc = hw_tar_write(image->manifest, &bytecode, fd, deadline, &written, err);
    if (rc == 0 && strcmp(written.hex, image->digest.hex) != 0)
        return hw_fail(err, -ESTALE, "%s changed while its image was built; try again",
                       hw_image_describe(image));
    return rc;
}
