#include "backends/image/image.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/digest.h"

#define MEDIA "application/vnd.oci.image."

typedef struct archive tar_writer;
typedef struct archive_entry tar_header;
HW_DEFINE_CLEANUP(tar_writer, archive_write_free)
HW_DEFINE_CLEANUP(tar_header, archive_entry_free)

/* The first failure sticks, and later steps do nothing. */
typedef struct exporter {
    tar_writer *tar;
    int rc;
    hw_error *err;
} exporter;

typedef struct blob {
    char digest[sizeof "sha256:" + sizeof(hw_digest)];
    char path[sizeof "blobs/sha256/" + sizeof(hw_digest)];
    size_t size;
} blob;

static void note_failure(exporter *e)
{
    errno = archive_errno(e->tar) > 0 ? archive_errno(e->tar) : EIO;
    e->rc = hw_fail_errno(e->err, "cannot write the archive");
}

static void add_file(exporter *e, const char *path, const char *data, size_t size)
{
    HW_AUTO(tar_header) *header = archive_entry_new();
    if (e->rc == 0 && (!header || !data))
        e->rc = hw_fail_memory(e->err);
    if (e->rc < 0)
        return;
    archive_entry_set_pathname(header, path);
    archive_entry_set_mode(header, S_IFREG | 0644);
    archive_entry_set_size(header, (la_int64_t)size);
    if (archive_write_header(e->tar, header) != ARCHIVE_OK)
        note_failure(e);
    for (la_ssize_t put; e->rc == 0 && size > 0; data += put, size -= (size_t)put)
        if ((put = archive_write_data(e->tar, data, size)) <= 0)
            note_failure(e);
}

static blob add_blob(exporter *e, const char *data, size_t size)
{
    blob added = { .size = size };
    hw_digest digest = { "" };
    if (e->rc == 0 && data)
        e->rc = hw_sha256(data, size, &digest, e->err);
    (void)snprintf(added.digest, sizeof added.digest, "sha256:%s", digest.hex);
    (void)snprintf(added.path, sizeof added.path, "blobs/sha256/%s", digest.hex);
    add_file(e, added.path, data, size);
    return added;
}

/* Takes the document. With no `path` it becomes a blob. */
static blob add_document(exporter *e, const char *path, hw_json *document)
{
    HW_AUTO_FREE char *text = document ? hw_json_print(document) : NULL;
    hw_json_free(document);
    size_t size = text ? strlen(text) : 0;
    if (!path)
        return add_blob(e, text, size);
    add_file(e, path, text, size);
    return (blob){ 0 };
}

static hw_json *list_of(hw_json *item)
{
    hw_json *list = hw_json_new_array();
    hw_json_append(list, item);
    return list;
}

static hw_json *reference_to(const blob *target, const char *media_type)
{
    hw_json *reference = hw_json_new_object();
    hw_json_put_text(reference, "mediaType", media_type);
    hw_json_put_text(reference, "digest", target->digest);
    hw_json_put_int(reference, "size", (int64_t)target->size);
    return reference;
}

static hw_json *new_config(const blob *layer)
{
    hw_json *config = hw_json_new_object();
    hw_json_put_text(config, "architecture", hw_image_architecture());
    hw_json_put_text(config, "os", "linux");
    hw_json_put(hw_json_put(config, "config", hw_json_new_object()), "Env",
                list_of(hw_json_new_text("PATH=" HW_IMAGE_PATH)));
    hw_json *rootfs = hw_json_put(config, "rootfs", hw_json_new_object());
    hw_json_put_text(rootfs, "type", "layers");
    hw_json_put(rootfs, "diff_ids", list_of(hw_json_new_text(layer->digest)));
    return config;
}

static hw_json *new_versioned(const char *media_type)
{
    hw_json *document = hw_json_new_object();
    hw_json_put_int(document, "schemaVersion", 2);
    hw_json_put_text(document, "mediaType", media_type);
    return document;
}

static void add_oci_layout(exporter *e, const char *name, const blob *config, const blob *layer)
{
    hw_json *manifest = new_versioned(MEDIA "manifest.v1+json");
    hw_json_put(manifest, "config", reference_to(config, MEDIA "config.v1+json"));
    hw_json_put(manifest, "layers", list_of(reference_to(layer, MEDIA "layer.v1.tar")));
    blob stored = add_document(e, NULL, manifest);

    hw_json *entry = reference_to(&stored, MEDIA "manifest.v1+json");
    hw_json *notes = hw_json_put(entry, "annotations", hw_json_new_object());
    hw_json_put_text(notes, "io.containerd.image.name", name);
    hw_json *index = new_versioned(MEDIA "index.v1+json");
    hw_json_put(index, "manifests", list_of(entry));
    (void)add_document(e, "index.json", index);

    hw_json *layout = hw_json_new_object();
    hw_json_put_text(layout, "imageLayoutVersion", "1.0.0");
    (void)add_document(e, "oci-layout", layout);
}

static void add_docker_manifest(exporter *e, const char *name, const blob *config,
                                const blob *layer)
{
    hw_json *entry = hw_json_new_object();
    hw_json_put_text(entry, "Config", config->path);
    hw_json_put(entry, "RepoTags", list_of(hw_json_new_text(name)));
    hw_json_put(entry, "Layers", list_of(hw_json_new_text(layer->path)));
    (void)add_document(e, "manifest.json", list_of(entry));
}

static int write_archive(int fd, const char *name, const char *root, size_t root_size,
                         hw_json *report, hw_error *err)
{
    HW_AUTO(tar_writer) *tar = archive_write_new();
    if (!tar)
        return hw_fail_memory(err);
    exporter e = { tar, 0, err };
    if (archive_write_set_format_pax_restricted(tar) != ARCHIVE_OK ||
        archive_write_open_fd(tar, fd) != ARCHIVE_OK)
        note_failure(&e);
    blob layer = add_blob(&e, root, root_size);
    blob config = add_document(&e, NULL, new_config(&layer));
    add_oci_layout(&e, name, &config, &layer);
    add_docker_manifest(&e, name, &config, &layer);
    if (e.rc == 0 && archive_write_close(tar) != ARCHIVE_OK)
        note_failure(&e);
    hw_json_put_text(report, "image", name);
    hw_json_put_text(report, "id", config.digest);
    return e.rc == 0 && fsync(fd) < 0 ? hw_fail_errno(err, "cannot write the archive") : e.rc;
}

static int pack(const hw_image *image, int fd, hw_deadline deadline, hw_json *report, hw_error *err)
{
    HW_AUTO_FD int root_fd = memfd_create("hatchway-image", MFD_CLOEXEC);
    if (root_fd < 0)
        return hw_fail_errno(err, "create a file for the image");
    int rc = hw_image_write(image, root_fd, deadline, err);
    if (rc < 0)
        return rc;
    size_t size = (size_t)lseek(root_fd, 0, SEEK_END);
    void *root = mmap(NULL, size, PROT_READ, MAP_PRIVATE, root_fd, 0);
    if (root == MAP_FAILED)
        return hw_fail_errno(err, "read the image back");
    /* With a host in it, no tool completes the name to that of a public registry. */
    HW_AUTO_FREE char *name = hw_format("localhost/%s", hw_image_get_name(image).text);
    rc = name ? write_archive(fd, name, root, size, report, err) : hw_fail_memory(err);
    (void)munmap(root, size);
    return rc;
}

static int build(const char *const *packages, int fd, hw_events *events, hw_deadline deadline,
                 hw_json *report, hw_error *err)
{
    HW_AUTO(hw_stage) *stage = NULL;
    HW_AUTO(hw_image) *image = NULL;
    int rc = packages ? hw_stage_new(packages, events, deadline, &stage, err) : 0;
    if (rc == 0)
        rc = hw_image_survey(stage, deadline, &image, err);
    if (rc < 0)
        return rc;
    hw_events_say(events, "progress", "building the sandbox image from %s",
                  hw_image_describe(image));
    return pack(image, fd, deadline, report, err);
}

int hw_image_export(const char *const *packages, const char *path, hw_events *events, int cancel_fd,
                    hw_json *report, hw_error *err)
{
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return hw_fail(err, -EINVAL, "%s exists; remove it, or name another file", path);
    if (fd < 0)
        return hw_fail_errno(err, "cannot create %s", path);
    int rc =
        build(packages, fd, events, hw_deadline_in(HW_IMAGE_TIMEOUT_MS, cancel_fd), report, err);
    if (rc < 0)
        (void)unlink(path);
    return rc;
}
