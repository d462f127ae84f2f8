#include "sandbox/files/entry.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/os/file.h"
#include "base/text.h"

static const char *component_fault(const char *name, size_t size)
{
    if (size == 0 || (size <= 2 && strspn(name, ".") >= size))
        return "its path does not stay within the folder";
    if (size > NAME_MAX)
        return "its name is too long";
    /* Where an archive is unpacked on Windows, a backslash separates folders. */
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)name[i] < ' ' || name[i] == '\x7F' || name[i] == '\\')
            return "its name has a control character or a backslash";
    return hw_utf8_valid_size(name, size) == size ? NULL : "its name is not UTF-8";
}

const char *hw_entry_path_fault(const char *path)
{
    if (strlen(path) > HW_MAX_ENTRY_PATH)
        return "its path is too long";
    for (unsigned depth = 0; depth < HW_MAX_ENTRY_DEPTH; depth++) {
        size_t size = strcspn(path, "/");
        const char *fault = component_fault(path, size);
        if (fault || !path[size])
            return fault;
        path += size + 1;
    }
    return "it is nested too deeply";
}

const char *hw_entry_type_fault(mode_t mode)
{
    if (S_ISREG(mode) || S_ISDIR(mode))
        return NULL;
    return S_ISLNK(mode) ? "it is a link" : "it is not a regular file or a folder";
}

int hw_entry_copy(const hw_entry *entry, hw_write_fn *write, void *target, hw_error *err)
{
    HW_AUTO_FREE char *chunk = malloc(HW_CHUNK_SIZE);
    if (!chunk)
        return hw_fail_memory(err);
    for (int64_t left = entry->size; left > 0;) {
        ssize_t got = entry->read(entry->source, chunk, MIN((size_t)left, HW_CHUNK_SIZE));
        if (got == 0)
            return hw_fail(err, -ENODATA, "it shrank while it was read");
        if (got < 0)
            return hw_fail(err, (int)got, "it cannot be read: %s", strerrordesc_np((int)-got));
        int rc = write ? write(target, chunk, (size_t)got) : 0;
        if (rc < 0)
            return hw_fail(err, rc, "it cannot be written: %s", strerrordesc_np(-rc));
        left -= got;
    }
    return 0;
}

ssize_t hw_read_descriptor(void *source, void *data, size_t size)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(*(int *)source, data, size));
    return got < 0 ? -errno : got;
}

int hw_write_descriptor(void *target, const void *data, size_t size)
{
    return hw_fd_write_all(*(int *)target, data, size);
}

ssize_t hw_read_memory(void *source, void *data, size_t size)
{
    const char **next = (const char **)source;
    memcpy(data, *next, size);
    *next += size;
    return (ssize_t)size;
}
