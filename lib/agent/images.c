#include "agent/images.h"

#include <string.h>
#include <sys/stat.h>

#include "base/image.h"
#include "base/os/file.h"
#include "base/text.h"

#define MOST_CHARTS 4
#define LARGEST_CHART ((int64_t)3 << 20)
#define SIGNATURE_BYTES 18
#define TOO_MANY "a task takes at most 20 images, of 15MiB in all"

hw_image_load hw_images_measure(const hw_json *parts)
{
    hw_image_load load = { 0 };
    HW_JSON_EACH (part, parts) {
        const char *data = hw_json_get_text(part, "data", NULL);
        load.count += data != NULL;
        load.bytes += strlen(data ?: "");
    }
    return load;
}

static const char *type_of(const char *bytes, size_t size)
{
    HW_AUTO_BUF hw_buf start = { 0 };
    hw_base64_encode(&start, bytes, size < SIGNATURE_BYTES ? size : SIGNATURE_BYTES);
    return hw_image_type(hw_buf_text(&start));
}

static bool add_image(hw_json *parts, const hw_buf *bytes, bool is_optional)
{
    const char *type = type_of(hw_buf_text(bytes), bytes->size);
    if (!type)
        return false;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_base64_encode(&text, bytes->data, bytes->size);
    hw_json *part = hw_json_append(parts, hw_json_new_object());
    hw_json_put_text(part, "type", "image");
    hw_json_put_text(part, "media_type", type);
    hw_json_put(part, "data", hw_json_adopt_bytes(&text));
    if (is_optional)
        hw_json_put_bool(part, "optional", true);
    return true;
}

static int read_given(const hw_json *given, hw_buf *bytes, hw_error *err)
{
    const char *path = hw_json_text(given);
    const char *base64 = hw_json_get_text(given, "base64", NULL);
    if (!path && (!base64 || hw_json_count(given) != 1))
        return hw_fail(err, -EINVAL, "it must be a path, or an object with just `base64`");
    if (!path)
        return hw_base64_decode(bytes, base64) ? 0 : hw_fail(err, -EINVAL, "it is not base64");
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) /* a pipe could block for good */
        return hw_fail(err, -EINVAL, "%s is not a file", path);
    int rc = hw_file_read(path, HW_MOST_IMAGE_BYTES, bytes, err);
    return rc == -EFBIG ? hw_fail(err, rc, TOO_MANY) : rc;
}

int hw_images_read(const hw_json *option, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *parts = hw_json_new_array();
    HW_JSON_EACH (given, option) {
        HW_AUTO_BUF hw_buf bytes = { 0 };
        size_t number = hw_json_count(parts) + 1;
        if (read_given(given, &bytes, err) < 0)
            return hw_wrap(err, -EINVAL, "image %zu", number);
        if (!add_image(parts, &bytes, false))
            return hw_fail(err, -EINVAL, "image %zu is not a PNG, JPEG, GIF or WebP file", number);
        hw_image_load load = hw_images_measure(parts);
        if (load.count > HW_MOST_IMAGES || load.bytes > HW_MOST_IMAGE_BYTES)
            return hw_fail(err, -EINVAL, TOO_MANY);
    }
    if (!hw_json_is_whole(parts))
        return hw_fail_memory(err);
    *out = HW_TAKE(parts);
    return 0;
}

static bool read_chart(const hw_run *task, const char *path, int64_t size, hw_buf *bytes)
{
    char start[SIGNATURE_BYTES];
    HW_AUTO_FD int fd = size <= LARGEST_CHART
                            ? hw_run_file_open(task->store->dir, task->facts.id.text, path, NULL)
                            : -1;
    return fd >= 0 && pread(fd, start, sizeof start, 0) == sizeof start &&
           type_of(start, sizeof start) &&
           hw_fd_read_all(fd, path, LARGEST_CHART, bytes, NULL) == 0 &&
           (int64_t)bytes->size == size;
}

hw_json *hw_images_drawn(const hw_run *task, const hw_json *files, hw_buf *names)
{
    hw_json *parts = hw_json_new_array();
    HW_JSON_EACH (file, files) {
        const char *path = hw_json_get_text(file, "path", "");
        HW_AUTO_BUF hw_buf bytes = { 0 };
        if (hw_json_count(parts) == MOST_CHARTS)
            break;
        if (!read_chart(task, path, hw_json_int(hw_json_get(file, "bytes"), 0), &bytes) ||
            !add_image(parts, &bytes, true))
            continue;
        hw_buf_add_text(names, names->size ? ", " : "");
        hw_text_escape_line(names, path);
    }
    return parts;
}
