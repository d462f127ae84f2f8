/*
 * A client gives contents, or a file of one of its runs. Each input is built anew here, since the
 * library would also take a path of the host's.
 */
#include <string.h>

#include "base/os/file.h"
#include "server/mcp/files.h"

#define SHAPES "give {name, text}, {name, base64}, or {uri} for a file of an earlier run"

static const hw_json *member(const hw_json *input, const char *key)
{
    const hw_json *value = hw_json_get(input, key);
    return hw_json_is(value, HW_JSON_NULL) ? NULL : value; /* how many models leave one out */
}

static int check_members(const hw_json *input, hw_error *err)
{
    static const char *const texts[] = { "name", "text", "base64", "blob", "uri" };
    /* What else MCP's resources and links may have. */
    static const char *const others[] = { "type",        "mimeType", "size",  "title",
                                          "description", "icons",    "_meta", "annotations" };
    if (!hw_json_is(input, HW_JSON_OBJECT))
        return hw_fail(err, -EINVAL, "it is no object; " SHAPES);
    HW_JSON_EACH (value, input) {
        const char *key = hw_json_key(value);
        bool fits = hw_json_is(value, HW_JSON_NULL);
        for (size_t i = 0; i < HW_COUNT(texts); i++)
            if (strcmp(key, texts[i]) == 0 && !fits && !(fits = hw_json_text(value)))
                return hw_fail(err, -EINVAL, "%s must be a string", key);
        for (size_t i = 0; i < HW_COUNT(others); i++)
            fits |= strcmp(key, others[i]) == 0;
        if (!fits)
            return hw_fail(err, -EINVAL, "it may not have '%.40s'; " SHAPES, key);
    }
    return 0;
}

static hw_json *encode(const char *text)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf encoded = { 0 };
    hw_json_text_bytes(&bytes, text);
    hw_base64_encode(&encoded, hw_buf_text(&bytes), bytes.size);
    return bytes.failed ? NULL : hw_json_adopt_text(hw_buf_take(&encoded));
}

static int put_stored(const mcp_request *request, const char *text, hw_json *input, hw_error *err)
{
    MCP_AUTO_URI mcp_uri uri = { 0 };
    int rc = mcp_uri_parse(text, &uri, err);
    if (rc < 0)
        return hw_wrap(err, rc, "no other URI is fetched");
    if (uri.is_part)
        return hw_fail(err, -EINVAL, "an input is a whole file; leave out offset and length");
    HW_AUTO_FD int fd = mcp_open_own_file(request, &uri, err);
    const char *dir = request->server->host.runtime->store->dir;
    if (fd >= 0)
        hw_json_put(input, "path",
                    hw_json_adopt_text(hw_run_file_path(dir, uri.run_id.text, uri.path)));
    return fd < 0 ? fd : 0;
}

static int read_input(const mcp_request *request, const hw_json *given, hw_json *input,
                      hw_error *err)
{
    const hw_json *source = member(given, "resource") ?: given; /* an embedded one */
    int rc = check_members(source, err);
    if (rc < 0)
        return rc;
    const char *uri = hw_json_get_text(source, "uri", NULL);
    const char *text = hw_json_get_text(source, "text", NULL);
    const hw_json *base64 = member(source, "base64") ?: member(source, "blob");
    int contents = !!text + !!member(source, "base64") + !!member(source, "blob");
    if (contents > 1 || (!contents && !uri))
        return hw_fail(err, -EINVAL, SHAPES);

    /* A link's name is the file's whole path in its run. */
    bool is_link = strcmp(hw_json_get_text(given, "type", ""), "resource_link") == 0;
    const char *name = hw_json_get_text(given, "name", NULL);
    HW_AUTO_FREE char *implied = uri ? mcp_uri_file_name(uri) : NULL;
    if (name && !(is_link && strchr(name, '/')))
        hw_json_put(input, "name", hw_json_copy(hw_json_get(given, "name")));
    else if (implied)
        hw_json_put_text(input, "name", implied);
    else
        return hw_fail(err, -EINVAL, "it needs a name");

    if (!contents)
        return put_stored(request, uri, input, err);
    hw_json_put(input, "base64", text ? encode(text) : hw_json_copy(base64));
    return 0;
}

int mcp_inputs_read(const mcp_request *request, const hw_json *given, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *inputs = hw_json_new_array();
    size_t index = 0;
    HW_JSON_EACH (item, given) {
        int rc = read_input(request, item, hw_json_append(inputs, hw_json_new_object()), err);
        if (rc < 0)
            return hw_wrap(err, rc, "inputs[%zu]", index);
        index++;
    }
    if (!inputs || !hw_json_is_whole(inputs))
        return hw_fail_memory(err);
    *out = HW_TAKE(inputs);
    return 0;
}

void mcp_inputs_conceal(const mcp_request *request, hw_error *err)
{
    hw_error before = *err;
    HW_AUTO_FREE char *runs = hw_format("%s/runs/", request->server->host.runtime->store->dir);
    char *start = runs ? strstr(before.message, runs) : NULL;
    const char *files = start ? strstr(start + strlen(runs), "/files/") : NULL;
    const char *rest = files ? strstr(files, ": ") : NULL;
    if (!rest)
        return;
    const char *id = start + strlen(runs);
    *start = '\0';
    hw_error_set(err, "%sa file of run %.*s%s", before.message, (int)(files - id), id, rest);
}
