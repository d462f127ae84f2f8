/* The three tools that the model gets. None of them can decide an approval. */
#include <string.h>

#include "base/embedded.h"
#include "catalog/catalog.h"
#include "lib/server/mcp/attend.h"
#include "lib/server/mcp/question.h"
#include "lib/server/mcp/report.h"

/* Past this, the description has an index in place of the signatures. */
#define MAX_SIGNATURES ((size_t)12000)
/* Leaves room for the rest of the list within 2,000 tokens. */
#define MAX_INDEX ((size_t)3000)
#define DEFAULT_MATCHES 10
#define LIST_TTL_MS 60000

extern const hw_embedded mcp_texts[];

static int read_definitions(hw_json **out, hw_error *err)
{
    return hw_json_parse_text(hw_embedded_find(mcp_texts, "tools.json")->text, out, err);
}

/* The tools that this peer's programs can call. Asked each time, as a server's list may change. */
static int read_catalog(const mcp_request *request, hw_json **out, hw_error *err)
{
    char *text = NULL;
    HW_AUTO(hw_json) *all = NULL;
    const mcp_host *host = &request->server->host;
    hw_hooks hooks = { .size = sizeof hooks, .cancel = host->stop };
    int rc = host->stop ? hw_runtime_connect(host->runtime, &hooks, err) : 0;
    if (rc == 0)
        rc = hw_runtime_tools(host->runtime, &text, err);
    if (rc == 0)
        rc = hw_json_parse_text(text, &all, err);
    hw_free(text);
    if (rc < 0)
        return rc;
    const hw_json *names = hw_json_get(request->peer->options, "tools");
    *out = names ? hw_json_new_array() : HW_TAKE(all);
    HW_JSON_EACH (tool, all)
        if (hw_json_has_text(names, hw_json_get_text(tool, "name", "")))
            hw_json_append(*out, hw_json_copy(tool));
    return 0;
}

static void describe_catalog(hw_json *definition, const hw_json *catalog)
{
    HW_AUTO_BUF hw_buf signatures = { 0 };
    hw_catalog_define(&signatures, catalog);
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, hw_json_get_text(definition, "description", ""));
    if (!hw_json_first(catalog)) {
        hw_buf_add_text(&text, "\n\nNo tools are configured.");
    } else if (signatures.size <= MAX_SIGNATURES && !signatures.failed) {
        hw_buf_printf(&text, "\n\nThe tools:\n\n%s", hw_buf_text(&signatures));
    } else {
        hw_buf_add_text(&text, "\n\nThis is only an index of the tools. Get their signatures from "
                               "search_tools before you call them.\n\n");
        hw_catalog_index(&text, catalog, MAX_INDEX);
    }
    hw_json_put(definition, "description", text.failed ? NULL : hw_json_new_text(text.data));
}

hw_json *mcp_tools_list(mcp_request *request)
{
    if (hw_json_get_text(request->params, "cursor", NULL))
        return mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "the list has only one page");
    HW_AUTO(hw_json) *definitions = NULL;
    HW_AUTO(hw_json) *catalog = NULL;
    hw_error err;
    if (read_definitions(&definitions, &err) < 0 || read_catalog(request, &catalog, &err) < 0)
        return mcp_request_refuse(request, HW_RPC_INTERNAL_ERROR, "%s", err.message);
    describe_catalog(hw_json_first(definitions), catalog);

    hw_json *result = hw_json_new_object();
    hw_json_put(result, "tools", HW_TAKE(definitions));
    if (request->revision->stateless) {
        hw_json_put_int(result, "ttlMs", LIST_TTL_MS);
        hw_json_put_text(result, "cacheScope", "private");
    }
    return result;
}

/* ---- Calls ---- */

static hw_json *execute_code(mcp_request *request, const hw_json *arguments)
{
    const char *session = hw_json_get_text(arguments, "session", "");
    mcp_job *job = NULL;
    hw_error err;
    if (mcp_job_start(request, hw_json_get_text(arguments, "code", ""), *session ? session : NULL,
                      &job, &err) < 0)
        return mcp_report_text(err.message, true);
    return mcp_attend(request, job, MCP_PATIENCE_MS);
}

static hw_json *get_result(mcp_request *request, const hw_json *arguments)
{
    mcp_job *job = NULL;
    hw_error err;
    if (mcp_job_claim(request, hw_json_get_text(arguments, "run_id", ""), &job, &err) < 0)
        return mcp_report_text(err.message, true);
    int64_t seconds = hw_json_int(hw_json_get(arguments, "wait_seconds"), MCP_PATIENCE_MS / 1000);
    return mcp_attend(request, job, seconds * 1000);
}

static hw_json *search_tools(mcp_request *request, const hw_json *arguments)
{
    HW_AUTO(hw_json) *catalog = NULL;
    hw_error err;
    if (read_catalog(request, &catalog, &err) < 0)
        return mcp_report_text(err.message, true);
    int64_t limit = hw_json_int(hw_json_get(arguments, "limit"), DEFAULT_MATCHES);
    HW_AUTO(hw_json) *matches =
        hw_catalog_search(catalog, hw_json_get_text(arguments, "query", ""), (size_t)limit);
    HW_AUTO_BUF hw_buf text = { 0 };
    if (hw_json_first(matches)) {
        hw_catalog_define(&text, matches);
    } else {
        hw_buf_add_text(&text, "No tool matches. Try other words.\n\n");
        hw_catalog_index(&text, catalog, MAX_INDEX);
    }
    return mcp_report_text(text.failed || !matches ? NULL : hw_buf_text(&text), false);
}

/* In the order of tools.json. */
static hw_json *(*const functions[])(mcp_request *request, const hw_json *arguments) = {
    execute_code,
    search_tools,
    get_result,
};

/* Knows just the keywords that tools.json uses. */
static int check_argument(const hw_json *argument, const hw_json *schema, hw_error *err)
{
    const char *name = hw_json_key(argument);
    if (!schema)
        return hw_fail(err, -EINVAL, "there is no argument '%.64s'", name);
    if (hw_json_is(argument, HW_JSON_NULL)) /* how many models leave one out */
        return 0;
    if (strcmp(hw_json_get_text(schema, "type", ""), "integer") == 0) {
        int least = (int)hw_json_int(hw_json_get(schema, "minimum"), 0);
        int most = (int)hw_json_int(hw_json_get(schema, "maximum"), 0);
        int64_t value = hw_json_int(argument, -1);
        return value >= least && value <= most
                   ? 0
                   : hw_fail(err, -EINVAL, "'%s' must be an integer from %d to %d", name, least,
                             most);
    }
    const char *text = hw_json_text(argument);
    int64_t longest = hw_json_int(hw_json_get(schema, "maxLength"), INT64_MAX);
    if (!text)
        return hw_fail(err, -EINVAL, "'%s' must be a string", name);
    int64_t length = 0;
    for (; *text; text++)
        length += (*text & 0xC0) != 0x80;
    return length <= longest
               ? 0
               : hw_fail(err, -EINVAL, "'%s' may have at most %d characters", name, (int)longest);
}

static int check_arguments(const hw_json *arguments, const hw_json *schema, hw_error *err)
{
    HW_JSON_EACH (name, hw_json_get(schema, "required"))
        if (hw_json_type_of(hw_json_get(arguments, hw_json_text(name))) <= HW_JSON_NULL)
            return hw_fail(err, -EINVAL, "the argument '%s' is missing", hw_json_text(name));
    const hw_json *properties = hw_json_get(schema, "properties");
    HW_JSON_EACH (argument, arguments) {
        int rc = check_argument(argument, hw_json_get(properties, hw_json_key(argument)), err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static bool is_retry(const mcp_request *request)
{
    return hw_json_type_of(hw_json_get(request->params, "requestState")) > HW_JSON_NULL ||
           hw_json_first(hw_json_get(request->params, "inputResponses"));
}

/* A retry never starts a run, whatever is wrong with it. */
static hw_json *retry(mcp_request *request)
{
    mcp_job *job = NULL;
    hw_error err;
    if (mcp_question_resume(request, &job, &err) < 0)
        return mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "%s", err.message);
    return mcp_attend(request, job, MCP_PATIENCE_MS);
}

hw_json *mcp_tools_call(mcp_request *request)
{
    const char *name = hw_json_get_text(request->params, "name", "");
    const hw_json *arguments = hw_json_get(request->params, "arguments");
    if (hw_json_type_of(arguments) > HW_JSON_NULL && !hw_json_is(arguments, HW_JSON_OBJECT))
        return mcp_request_refuse(request, HW_RPC_INVALID_PARAMS, "arguments must be an object");
    if (is_retry(request))
        return retry(request);

    HW_AUTO(hw_json) *definitions = NULL;
    hw_error err;
    if (read_definitions(&definitions, &err) < 0)
        return mcp_request_refuse(request, HW_RPC_INTERNAL_ERROR, "%s", err.message);
    const hw_json *definition = hw_json_first(definitions);
    for (size_t i = 0; i < HW_COUNT(functions); i++, definition = hw_json_next(definition)) {
        if (strcmp(hw_json_get_text(definition, "name", ""), name) != 0)
            continue;
        /* As the tool's own error, which the model sees and can mend. */
        if (check_arguments(arguments, hw_json_get(definition, "inputSchema"), &err) < 0)
            return mcp_report_text(err.message, true);
        return functions[i](request, arguments);
    }
    return mcp_request_refuse(request, HW_RPC_INVALID_PARAMS,
                              "unknown tool '%.64s'; a program calls the user's tools, in "
                              "execute_code",
                              name);
}
