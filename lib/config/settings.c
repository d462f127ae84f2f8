#include "config/settings.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "config/source.h"

#define MAX_TOOL_NAME 128
#define MAX_KEY_PARTS 32

int hw_settings_new(hw_settings **out, hw_error *err)
{
    if (!out)
        return hw_fail(err, -EINVAL, "hw_settings_new: out is NULL");
    HW_AUTO_FREE hw_settings *settings = calloc(1, sizeof *settings);
    if (!settings)
        return hw_fail_memory(err);
    settings->tree = hw_json_new_object();
    if (!settings->tree)
        return hw_fail_memory(err);
    *out = HW_TAKE(settings);
    return 0;
}

static void free_tools(hw_added_tool *tool)
{
    while (tool) {
        hw_added_tool *next = tool->next;
        free(tool->name);
        hw_json_free(tool->definition);
        free(tool);
        tool = next;
    }
}
HW_DEFINE_CLEANUP(hw_added_tool, free_tools)

void hw_settings_free(hw_settings *settings)
{
    if (!settings)
        return;
    hw_json_free(settings->tree);
    free(settings->file);
    free(settings->folder);
    free_tools(settings->tools);
    free(settings);
}

/* What null does to an earlier value. In a file it is only a section left empty. */
typedef enum null_mode {
    NULL_RESETS,
    NULL_KEEPS
} null_mode;

static void overlay(hw_json *base, const hw_json *changes, null_mode mode)
{
    HW_JSON_EACH (change, changes) {
        hw_json *old = hw_json_get(base, hw_json_key(change));
        if (hw_json_is(old, HW_JSON_OBJECT) && hw_json_is(change, HW_JSON_OBJECT))
            overlay(old, change, mode);
        else if (!old || mode == NULL_RESETS || !hw_json_is(change, HW_JSON_NULL))
            hw_json_put(base, hw_json_key(change), hw_json_copy(change));
    }
}

/* Works on a copy, so that a failure changes nothing. */
static int apply(hw_settings *settings, const hw_json *changes, null_mode mode, hw_error *err)
{
    HW_AUTO(hw_json) *tree = hw_json_copy(settings->tree);
    overlay(tree, changes, mode);
    if (!hw_json_is_whole(tree) || !hw_json_is_whole(changes))
        return hw_fail_memory(err);
    hw_json_free(settings->tree);
    settings->tree = HW_TAKE(tree);
    return 0;
}

static int find_folder(const char *path, char **out, hw_error *err)
{
    /* A pipe, as from `--config <(...)`, is in no folder where a tool could run. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return 0;
    HW_AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return hw_fail_memory(err);
    *out = realpath(dirname(copy), NULL);
    return *out ? 0 : hw_fail_errno(err, "cannot find the folder of %s", path);
}

int hw_settings_load(hw_settings *settings, const char *path, hw_error *err)
{
    if (!settings || !path)
        return hw_fail(err, -EINVAL, "hw_settings_load: an argument is NULL");
    if (settings->file)
        return hw_fail(err, -EINVAL,
                       "cannot load %s: settings come from one file, and %s is loaded", path,
                       settings->file);

    HW_AUTO(hw_json) *tree = NULL;
    HW_AUTO_FREE char *folder = NULL;
    HW_AUTO_FREE char *file = strdup(path);
    int rc = file ? hw_source_file(path, &tree, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = find_folder(path, &folder, err);
    if (rc == 0)
        rc = apply(settings, tree, NULL_KEEPS, err);
    if (rc < 0)
        return rc;
    settings->file = HW_TAKE(file);
    settings->folder = HW_TAKE(folder);
    return 0;
}

int hw_settings_merge(hw_settings *settings, const char *json, hw_error *err)
{
    if (!settings || !json)
        return hw_fail(err, -EINVAL, "hw_settings_merge: an argument is NULL");
    HW_AUTO(hw_json) *changes = NULL;
    int rc = hw_source_json(json, &changes, err);
    return rc < 0 ? hw_wrap(err, rc, "settings") : apply(settings, changes, NULL_RESETS, err);
}

/* Cuts the first part off a dotted key, in place; NULL if malformed. Quotes protect dots. */
static const char *take_key_part(char **rest)
{
    bool quoted = **rest == '"';
    char *part = *rest + quoted;
    char *end = part + strcspn(part, quoted ? "\"" : ".");
    char *after = end + (quoted && *end);
    if (end == part || (quoted && !*end) || (*after && *after != '.'))
        return NULL;
    *rest = *after ? after + 1 : NULL;
    *end = '\0';
    return part;
}

/* Puts a copy of `value` into the empty object `changes`, under the dotted `key`. Cuts `key`. */
static int nest(hw_json *changes, const hw_json *current, char *key, const hw_json *value,
                hw_error *err)
{
    for (int depth = 0; key; depth++) {
        const char *part = take_key_part(&key);
        if (!part || depth == MAX_KEY_PARTS ||
            hw_utf8_valid_size(part, strlen(part)) < strlen(part))
            return hw_fail(err, -EINVAL, "expected a dotted key, such as sandbox.memory");
        current = hw_json_get(current, part);
        /* The list would silently give way to an object with this one key. */
        if (key && hw_json_is(current, HW_JSON_ARRAY))
            return hw_fail(err, -EINVAL, "'%s' is a list; set it as a whole", part);
        changes = hw_json_add(changes, part, key ? hw_json_new_object() : hw_json_copy(value));
    }
    return 0;
}

int hw_settings_set(hw_settings *settings, const char *key, const char *value, hw_error *err)
{
    if (!settings || !key || !value)
        return hw_fail(err, -EINVAL, "hw_settings_set: an argument is NULL");
    HW_AUTO(hw_json) *parsed = NULL;
    HW_AUTO(hw_json) *changes = hw_json_new_object();
    HW_AUTO_FREE char *parts = strdup(key);
    int rc = parts ? hw_source_value(key, value, &parsed, err) : hw_fail_memory(err);
    if (rc == 0)
        rc = nest(changes, settings->tree, parts, parsed, err);
    if (rc < 0)
        return *key ? hw_wrap(err, rc, "%.200s", key) : rc;
    return apply(settings, changes, NULL_RESETS, err);
}

int hw_tool_name_check(const char *name, hw_error *err)
{
    size_t count = 0;
    for (size_t left = strlen(name); left > 0; count++) {
        uint32_t c = 0;
        size_t length = hw_utf8_decode(name, left, &c);
        if (length == 0 || c < ' ' || (c >= 0x7F && c <= 0x9F))
            return hw_fail(err, -EINVAL, "a tool's name must be UTF-8 without control characters");
        name += length;
        left -= length;
    }
    if (count == 0 || count > MAX_TOOL_NAME)
        return hw_fail(err, -EINVAL, "a tool's name must have 1 to %d characters", MAX_TOOL_NAME);
    return 0;
}

const hw_added_tool *hw_settings_find_tool(const hw_settings *settings, const char *name)
{
    const hw_added_tool *tool = settings->tools;
    while (tool && strcmp(tool->name, name) != 0)
        tool = tool->next;
    return tool;
}

static void append_tool(hw_settings *settings, hw_added_tool *tool)
{
    hw_added_tool **end = &settings->tools;
    while (*end)
        end = &(*end)->next;
    *end = tool;
}

int hw_settings_add_tool(hw_settings *settings, const char *name, const char *definition_json,
                         hw_tool_fn *callback, void *user_data, hw_error *err)
{
    if (!settings || !name || !callback)
        return hw_fail(err, -EINVAL, "hw_settings_add_tool: an argument is NULL");
    int rc = hw_tool_name_check(name, err);
    if (rc < 0)
        return rc;
    if (hw_settings_find_tool(settings, name) ||
        hw_json_get(hw_json_get(settings->tree, "tools"), name))
        return hw_fail(err, -EINVAL, "there is already a tool named '%s'", name);

    HW_AUTO(hw_added_tool) *tool = calloc(1, sizeof *tool);
    if (!tool)
        return hw_fail_memory(err);
    *tool = (hw_added_tool){ .name = strdup(name), .callback = callback, .user_data = user_data };
    if (!tool->name)
        return hw_fail_memory(err);
    rc = hw_source_json(definition_json ? definition_json : "{}", &tool->definition, err);
    if (rc < 0)
        return hw_wrap(err, rc, "tools.%s", name);
    append_tool(settings, HW_TAKE(tool));
    return 0;
}

int hw_settings_set_tool_policy(hw_settings *settings, const char *name, hw_review_fn *callback,
                                void *user_data, hw_error *err)
{
    if (!settings || !name || !callback)
        return hw_fail(err, -EINVAL, "hw_settings_set_tool_policy: an argument is NULL");
    for (hw_added_tool *tool = settings->tools; tool; tool = tool->next) {
        if (strcmp(tool->name, name) != 0)
            continue;
        tool->policy = (hw_handler_config){ .kind = HW_HANDLER_CALLBACK,
                                            .callback = callback,
                                            .callback_data = user_data };
        return 0;
    }
    return hw_fail(err, -EINVAL, "no tool named '%s' has been added", name);
}

void hw_settings_disable_pool(hw_settings *settings)
{
    if (settings)
        settings->pool_disabled = true;
}

void hw_settings_disable_terminal(hw_settings *settings)
{
    if (settings)
        settings->terminal_disabled = true;
}

void hw_settings_export_spans(hw_settings *settings, hw_warning_fn *warn, void *user_data)
{
    if (!settings)
        return;
    settings->exports_spans = true;
    settings->export_warning = warn;
    settings->export_data = user_data;
}

void hw_settings_set_reviewer(hw_settings *settings, hw_review_fn *callback, void *user_data)
{
    if (!settings)
        return;
    settings->reviewer = callback;
    settings->reviewer_data = user_data;
}

void hw_settings_set_policy(hw_settings *settings, hw_review_fn *callback, void *user_data)
{
    if (!settings)
        return;
    settings->policy = callback;
    settings->policy_data = user_data;
}

void hw_settings_set_model(hw_settings *settings, hw_model_fn *callback, void *user_data)
{
    if (!settings)
        return;
    settings->model = callback;
    settings->model_data = user_data;
}
