#include "backends/image/rootfs.h"

#include <string.h>
#include <sys/stat.h>

#include "backends/image/image.h"
#include "base/os/file.h"

#define MAX_DOCUMENT_SIZE ((size_t)16 << 20)
#define MAX_INDEX_DEPTH 4
#define SHA256 "sha256:"
#define ONE_IMAGE "save just one, as `docker save NAME:TAG` does"

void hw_layout_clear(hw_layout *layout)
{
    hw_json_free(layout->config);
    hw_json_free(layout->layers);
    *layout = (hw_layout){ 0 };
}

static int open_file(int folder_fd, const char *path, int *out_fd, hw_error *err)
{
    struct stat status;
    *out_fd = hw_open_in_root(folder_fd, path, O_RDONLY);
    if (*out_fd < 0 || fstat(*out_fd, &status) < 0)
        return hw_fail_errno(err, "cannot open its %.200s", path);
    return S_ISREG(status.st_mode) ? 0 : hw_fail(err, -EIO, "its %.200s is not a file", path);
}

/* `digest` may be NULL. */
static int read_document(int folder_fd, const char *path, hw_json **out, hw_digest *digest,
                         hw_error *err)
{
    HW_AUTO_FD int fd = -1;
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = open_file(folder_fd, path, &fd, err);
    if (rc == 0)
        rc = hw_fd_read_all(fd, path, MAX_DOCUMENT_SIZE, &text, err);
    if (rc == 0 && digest)
        rc = hw_sha256(hw_buf_text(&text), text.size, digest, err);
    if (rc == 0 && hw_json_parse(hw_buf_text(&text), text.size, HW_JSON_FOREIGN, out, err) < 0)
        return hw_wrap(err, -EIO, "its %.200s is not JSON", path);
    return rc;
}

static bool is_digest(const char *text, const hw_digest *digest)
{
    return text && strncmp(text, SHA256, strlen(SHA256)) == 0 &&
           strcmp(text + strlen(SHA256), digest->hex) == 0;
}

static char *blob_path(const hw_json *descriptor)
{
    const char *digest = hw_json_get_text(descriptor, "digest", "");
    size_t size = strcspn(digest, ":");
    return hw_format("blobs/%.*s/%s", (int)size, digest, digest + size + (digest[size] == ':'));
}

static int read_blob(int folder_fd, const hw_json *descriptor, hw_json **out, hw_digest *digest,
                     hw_error *err)
{
    HW_AUTO_FREE char *path = blob_path(descriptor);
    int rc = path ? read_document(folder_fd, path, out, digest, err) : hw_fail_memory(err);
    if (rc == 0 && !is_digest(hw_json_get_text(descriptor, "digest", NULL), digest))
        return hw_fail(err, -EIO, "its %.200s does not match its digest", path);
    return rc;
}

static bool fits_this_machine(const hw_json *platform)
{
    return strcmp(hw_json_get_text(platform, "os", "linux"), "linux") == 0 &&
           strcmp(hw_json_get_text(platform, "architecture", hw_image_architecture()),
                  hw_image_architecture()) == 0;
}

/* One image may be listed once for each of its tags. */
static int choose_entry(const hw_json *index, const hw_json **out, hw_error *err)
{
    const hw_json *chosen = NULL;
    HW_JSON_EACH (entry, hw_json_get(index, "manifests")) {
        if (!fits_this_machine(hw_json_get(entry, "platform")))
            continue;
        if (chosen && strcmp(hw_json_get_text(chosen, "digest", ""),
                             hw_json_get_text(entry, "digest", "")) != 0)
            return hw_fail(err, -EIO, "it holds several images; " ONE_IMAGE);
        chosen = entry;
    }
    *out = chosen;
    return chosen
               ? 0
               : hw_fail(err, -ENOEXEC, "it holds no image for linux/%s", hw_image_architecture());
}

/* `document` is an index, or a manifest. */
static int read_oci(int folder_fd, const hw_json *document, int depth, hw_layout *out,
                    hw_error *err)
{
    if (hw_json_get(document, "layers")) {
        HW_JSON_EACH (layer, hw_json_get(document, "layers"))
            hw_json_append(out->layers, hw_json_adopt_text(blob_path(layer)));
        return read_blob(folder_fd, hw_json_get(document, "config"), &out->config, &out->id, err);
    }
    if (depth == MAX_INDEX_DEPTH)
        return hw_fail(err, -EIO, "its indexes are nested too deeply");
    const hw_json *entry = NULL;
    HW_AUTO(hw_json) *next = NULL;
    int rc = choose_entry(document, &entry, err);
    if (rc == 0)
        rc = read_blob(folder_fd, entry, &next, &(hw_digest){ "" }, err);
    return rc < 0 ? rc : read_oci(folder_fd, next, depth + 1, out, err);
}

static int read_saved(int folder_fd, const hw_json *images, hw_layout *out, hw_error *err)
{
    if (hw_json_count(images) != 1)
        return hw_fail(err, -EIO, "it holds %zu images; " ONE_IMAGE, hw_json_count(images));
    const hw_json *image = hw_json_first(images);
    HW_JSON_EACH (layer, hw_json_get(image, "Layers"))
        hw_json_append(out->layers, hw_json_new_text(hw_json_text(layer) ?: ""));
    return read_document(folder_fd, hw_json_get_text(image, "Config", ""), &out->config, &out->id,
                         err);
}

int hw_layout_read(int folder_fd, hw_layout *out, hw_error *err)
{
    bool is_oci = faccessat(folder_fd, "oci-layout", F_OK, 0) == 0;
    if (!is_oci && faccessat(folder_fd, "manifest.json", F_OK, 0) < 0)
        return hw_fail(err, -ENOENT, "it has neither oci-layout nor manifest.json");
    HW_AUTO(hw_json) *top = NULL;
    out->layers = hw_json_new_array();
    int rc = read_document(folder_fd, is_oci ? "index.json" : "manifest.json", &top, NULL, err);
    if (rc == 0)
        rc = is_oci ? read_oci(folder_fd, top, 0, out, err) : read_saved(folder_fd, top, out, err);
    if (rc < 0)
        return rc == -ENOENT ? -EIO : rc;
    if (!fits_this_machine(out->config))
        return hw_fail(err, -ENOEXEC, "it is for %.20s/%.20s, and this machine is linux/%s",
                       hw_json_get_text(out->config, "os", "linux"),
                       hw_json_get_text(out->config, "architecture", "?"), hw_image_architecture());
    return hw_json_is_whole(out->layers) ? 0 : hw_fail_memory(err);
}

int hw_layout_unpack(int folder_fd, const hw_layout *layout, int root_fd, hw_deadline deadline,
                     hw_error *err)
{
    const hw_json *digests = hw_json_get_path(layout->config, "rootfs.diff_ids");
    if (hw_json_count(digests) != hw_json_count(layout->layers))
        return hw_fail(err, -EIO, "its manifest and its configuration differ in their layers");
    const hw_json *wanted = hw_json_first(digests);
    HW_JSON_EACH (layer, layout->layers) {
        const char *path = hw_json_text(layer);
        HW_AUTO_FD int fd = -1;
        hw_digest digest;
        int rc = open_file(folder_fd, path, &fd, err);
        if (rc < 0)
            return rc;
        rc = hw_layer_apply(fd, root_fd, deadline, &digest, err);
        if (rc < 0)
            return hw_wrap(err, rc, "its layer %.200s", path);
        if (!is_digest(hw_json_text(wanted), &digest))
            return hw_fail(err, -EIO, "its layer %.200s does not match its digest", path);
        wanted = hw_json_next(wanted);
    }
    return 0;
}
