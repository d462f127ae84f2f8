#include "config/expand.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define LITERAL_CURE "write $${ for a literal ${"
#define MAX_SHOWN 60

static int add_variable(const char *name, hw_buf *out, hw_error *err)
{
    const char *value = getenv(name);
    if (!value)
        return hw_fail(err, -EINVAL,
                       "the environment variable %s is not set; export it, or " LITERAL_CURE, name);
    if (hw_utf8_valid_size(value, strlen(value)) != strlen(value))
        return hw_fail(err, -EINVAL, "the environment variable %s is not valid UTF-8", name);
    hw_buf_add_text(out, value);
    return 0;
}

static int refuse_form(const char *reference, hw_error *err)
{
    size_t size = strcspn(reference, "}\n");
    size += reference[size] == '}';
    size = hw_utf8_whole_size(reference, size < MAX_SHOWN ? size : MAX_SHOWN);
    return hw_fail(err, -EINVAL,
                   "cannot expand '%.*s': the forms are ${NAME} and ${env:NAME}; " LITERAL_CURE,
                   (int)size, reference);
}

/* The file's folder; for an editor's own file, the project that holds it. */
static char *find_workspace(const char *file)
{
    struct stat status;
    if (!file || stat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return getcwd(NULL, 0);
    HW_AUTO_FREE char *copy = strdup(file);
    char *folder = copy ? realpath(dirname(copy), NULL) : NULL;
    char *last = folder ? strrchr(folder, '/') : NULL;
    if (last && (strcmp(last, "/.vscode") == 0 || strcmp(last, "/.cursor") == 0))
        last[last == folder] = '\0';
    return folder;
}

static int add_workspace(const char *file, hw_buf *out, hw_error *err)
{
    HW_AUTO_FREE char *folder = find_workspace(file);
    if (!folder)
        return hw_fail_errno(err, "cannot find the folder for ${workspaceFolder}");
    hw_buf_add_text(out, folder);
    return 0;
}

static int add_workspace_name(const char *file, hw_buf *out, hw_error *err)
{
    HW_AUTO_BUF hw_buf folder = { 0 };
    int rc = add_workspace(file, &folder, err);
    const char *last = strrchr(hw_buf_text(&folder), '/');
    hw_buf_add_text(out, last ? last + 1 : "");
    out->failed |= folder.failed;
    return rc;
}

static int add_home(const char *file, hw_buf *out, hw_error *err)
{
    (void)file;
    return add_variable("HOME", out, err);
}

static int add_separator(const char *file, hw_buf *out, hw_error *err)
{
    (void)file;
    (void)err;
    hw_buf_add_char(out, '/');
    return 0;
}

static int refuse_input(const char *file, hw_buf *out, hw_error *err)
{
    (void)file;
    (void)out;
    return hw_fail(err, -EINVAL,
                   "${input:...} is a prompt of VS Code, and Hatchway asks for no settings; export "
                   "the value as an environment variable, and write ${env:NAME}");
}

static const struct {
    const char *reference;
    int (*add)(const char *file, hw_buf *out, hw_error *err);
} editor_variables[] = {
    { "${workspaceFolder}", add_workspace },
    { "${workspaceFolderBasename}", add_workspace_name },
    { "${userHome}", add_home },
    { "${pathSeparator}", add_separator },
    { "${/}", add_separator },
    { "${input:", refuse_input },
};

/* Expands the reference at `*text`, and moves past it. */
static int take_reference(const char **text, const char *file, hw_buf *out, hw_error *err)
{
    for (size_t i = 0; i < HW_COUNT(editor_variables); i++) {
        const char *reference = editor_variables[i].reference;
        if (strncmp(*text, reference, strlen(reference)) == 0) {
            *text += strlen(reference);
            return editor_variables[i].add(file, out, err);
        }
    }
    const char *start = *text + strlen("${");
    if (strncmp(start, "env:", 4) == 0)
        start += 4;
    size_t size = strspn(start, NAME_CHARACTERS);
    if (size == 0 || start[size] != '}' || (*start >= '0' && *start <= '9'))
        return refuse_form(*text, err);
    *text = start + size + 1;
    HW_AUTO_FREE char *name = strndup(start, size);
    return name ? add_variable(name, out, err) : hw_fail_memory(err);
}

int hw_expand(const char *text, const char *file, hw_buf *out, hw_error *err)
{
    while (*text) {
        if (strncmp(text, "$${", 3) == 0) {
            hw_buf_add_text(out, "${");
            text += 3;
        } else if (strncmp(text, "${", 2) == 0) {
            int rc = take_reference(&text, file, out, err);
            if (rc < 0)
                return rc;
        } else {
            hw_buf_add_char(out, *text++);
        }
    }
    return out->failed ? hw_fail_memory(err) : 0;
}

static int expand_item(hw_json *container, hw_json **item, const char *file, hw_error *err)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    int line = hw_json_line(*item);
    int rc = hw_expand(hw_json_text(*item), file, &text, err);
    if (rc < 0)
        return hw_wrap(err, rc, "line %d", line);
    *item = hw_json_replace(container, *item, hw_json_new_text(hw_buf_text(&text)));
    hw_json_set_line(*item, line);
    return *item ? 0 : hw_fail_memory(err);
}

int hw_expand_tree(hw_json *container, const char *file, hw_error *err)
{
    HW_JSON_EACH (item, container) {
        int rc = hw_json_text(item) ? expand_item(container, &item, file, err)
                                    : hw_expand_tree(item, file, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
