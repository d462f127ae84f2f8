#include "backends/engine/cli_files.h"

#include <string.h>

#include "base/os/file.h"

#define MAX_FILE ((size_t)16 << 20)

const char *hw_cli_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *hw_cli_file_path(const char *name)
{
    const char *folder = hw_cli_variable("DOCKER_CONFIG");
    const char *home = hw_cli_variable("HOME");
    const char *slash = *name ? "/" : "";
    return folder ? hw_format("%s%s%s", folder, slash, name)
                  : hw_format("%s/.docker%s%s", home ? home : "", slash, name);
}

int hw_cli_file_read(const char *name, hw_json **out, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_cli_file_path(name);
    HW_AUTO_BUF hw_buf text = { 0 };
    int rc = path ? hw_file_read(path, MAX_FILE, &text, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    if (strspn(hw_buf_text(&text), " \t\r\n") == text.size)
        return hw_fail(err, -ENOENT, "%s is empty", path);
    rc = hw_json_parse(text.data, text.size, NULL, out, NULL);
    explicit_bzero(text.data, text.size);
    return rc < 0 ? hw_fail(err, -EIO, "%s is not valid JSON; repair or remove it", path) : 0;
}
