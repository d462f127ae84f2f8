/* A temporary working folder that also holds the cache, and images read back from their tar. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <sys/mman.h>

#include "backends/image/image.h"
#include "base/os/file.h"
#include "unit.h"

static char scratch[64];

static inline hw_deadline patiently(void)
{
    return hw_deadline_in(120000, -1);
}

static inline void set_scratch_path(const char *variable, const char *relative)
{
    HW_AUTO_FREE char *path = hw_path_join(scratch, relative);
    assert_int_equal(setenv(variable, path, 1), 0);
}

static inline void scratch_enter(void)
{
    snprintf(scratch, sizeof scratch, "/tmp/hatchway-image-XXXXXX");
    assert_non_null(mkdtemp(scratch));
    assert_int_equal(chdir(scratch), 0);
    set_scratch_path("XDG_CACHE_HOME", "cache");
}

static inline int scratch_leave(void **state)
{
    (void)state;
    return chdir("/") < 0 ? -1 : hw_tree_remove(AT_FDCWD, scratch);
}

static inline void put_file(const char *path, const char *text)
{
    assert_int_equal(hw_file_replace(path, text, strlen(text), NULL), 0);
}

static inline hw_image *survey(void)
{
    hw_image *image = NULL;
    hw_error err;
    if (hw_image_survey(NULL, patiently(), &image, &err) < 0)
        fail_msg("%s", err.message);
    return image;
}

static inline hw_image_name survey_name(void)
{
    HW_AUTO(hw_image) *image = survey();
    return hw_image_get_name(image);
}

static inline hw_json *read_member(struct archive *tar, struct archive_entry *header)
{
    char head[256];
    la_ssize_t size = archive_read_data(tar, head, sizeof head);
    assert_true(size >= 0);
    hw_json *member = hw_json_new_object();
    hw_json_put_int(member, "mode", archive_entry_mode(header));
    hw_json_put_int(member, "owner", archive_entry_uid(header) | archive_entry_gid(header));
    hw_json_put_text(member, "target", archive_entry_symlink(header));
    hw_json_put(member, "head", hw_json_new_bytes(head, (size_t)size));
    /* The flags of a .pyc file follow four bytes of magic. */
    hw_json_put_int(member, "fifth_byte", size > 4 ? head[4] : -1);
    return member;
}

/* Maps each absolute path in the image to what read_member() says of it. */
static inline hw_json *read_back(const hw_image *image)
{
    HW_AUTO_FD int fd = memfd_create("image", MFD_CLOEXEC);
    hw_error err;
    if (hw_image_write(image, fd, patiently(), &err) < 0)
        fail_msg("%s", err.message);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);

    hw_json *members = hw_json_new_object();
    struct archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    assert_int_equal(archive_read_open_fd(tar, fd, 65536), ARCHIVE_OK);
    struct archive_entry *header = NULL;
    int rc = 0;
    while ((rc = archive_read_next_header(tar, &header)) == ARCHIVE_OK) {
        HW_AUTO_FREE char *path = hw_format("/%s", archive_entry_pathname(header));
        if (archive_entry_filetype(header) == AE_IFDIR)
            *strrchr(path, '/') = '\0';
        assert_null(hw_json_get(members, path));
        hw_json_add(members, path, read_member(tar, header));
    }
    assert_int_equal(rc, ARCHIVE_EOF);
    archive_read_free(tar);
    return members;
}

static inline mode_t mode_of(const hw_json *member)
{
    return (mode_t)hw_json_int(hw_json_get(member, "mode"), 0);
}
