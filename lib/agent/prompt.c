#include "agent/prompt.h"

#include <string.h>

#include "agent/template.h"
#include "base/text.h"
#include "catalog/catalog.h"

#define TOOLS_SUGGESTED 5
#define TOOLS_FOUND 10
#define LONGEST_LISTING 4000
#define LONGEST_PREVIEW 200

static void add_preview(hw_buf *out, const hw_json *value)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, value);
    bool fits = text.size <= LONGEST_PREVIEW;
    hw_buf_add(out, hw_buf_text(&text),
               fits ? text.size : hw_utf8_whole_size(text.data, LONGEST_PREVIEW));
    if (!fits)
        hw_buf_printf(out, "... (%zu bytes of JSON in all)", text.size);
    out->failed |= text.failed;
}

static void put_matches(hw_json *values, const hw_brief *brief, const char *query, size_t most)
{
    HW_AUTO(hw_json) *found = hw_catalog_search(brief->tools, query, most);
    HW_AUTO_BUF hw_buf text = { .failed = !found };
    hw_catalog_define(&text, found);
    hw_template_put_buf(values, "definitions", &text, SIZE_MAX);
}

static void put_tools(hw_json *values, const hw_brief *brief)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    bool whole =
        hw_catalog_present(&text, brief->tools, (size_t)brief->config->agent.max_tool_text_bytes);
    hw_template_put_buf(values, whole ? "definitions" : "index", &text, SIZE_MAX);
    hw_json_put_int(values, "tool_count", (int64_t)hw_json_count(brief->tools));
    if (!whole)
        put_matches(values, brief, brief->task, TOOLS_SUGGESTED);
}

static void put_data(hw_json *values, const hw_brief *brief)
{
    HW_AUTO_BUF hw_buf inputs = { 0 };
    HW_JSON_EACH (input, brief->inputs) {
        hw_buf_add_text(&inputs, "- input/");
        hw_text_escape_line(&inputs, hw_json_get_text(input, "name", ""));
        hw_buf_printf(&inputs, " (%lld bytes)\n",
                      (long long)hw_json_int(hw_json_get(input, "bytes"), 0));
    }
    hw_template_put_buf(values, "inputs", &inputs, LONGEST_LISTING);

    HW_AUTO_BUF hw_buf vars = { 0 };
    HW_JSON_EACH (var, brief->vars) {
        hw_buf_printf(&vars, "- %s = ", hw_json_key(var));
        add_preview(&vars, var);
        hw_buf_add_char(&vars, '\n');
    }
    hw_template_put_buf(values, "vars", &vars, SIZE_MAX);
}

static void put_packages(hw_json *values, const hw_config *config)
{
    HW_AUTO_BUF hw_buf names = { 0 };
    for (const char *const *package = config->sandbox.packages; package && *package; package++)
        hw_buf_printf(&names, "%s%s", names.size ? ", " : "", *package);
    hw_template_put_buf(values, "packages", &names, LONGEST_LISTING);
}

static void put_sandbox(hw_json *values, const hw_brief *brief)
{
    const hw_config *config = brief->config;
    hw_json_put_int(values, "max_tool_calls", brief->limits.max_tool_calls);
    hw_json_put_text(values, "timeout", hw_duration_text(brief->limits.timeout_ms).text);
    hw_json_put_bool(values, "network", config->sandbox.network == HW_NETWORK_FULL);
    hw_json_put_text(values, "image", config->sandbox.image);
    put_packages(values, config);
}

void hw_prompt_system(hw_buf *out, const hw_brief *brief)
{
    HW_AUTO(hw_json) *values = hw_json_new_object();
    HW_AUTO_BUF hw_buf schema = { 0 };
    if (brief->answer_schema)
        hw_json_write(&schema, brief->answer_schema);
    hw_template_put_buf(values, "answer_schema", &schema, SIZE_MAX);
    hw_json_put_bool(values, "steps", brief->pattern == HW_PATTERN_STEPS);
    hw_json_put_int(values, "max_steps", brief->max_steps);
    hw_json_put_bool(values, "plan", brief->plans);
    hw_json_put_text(values, "instructions", brief->instructions);
    put_sandbox(values, brief);
    put_data(values, brief);
    put_tools(values, brief);
    hw_template_render(out, "system.md", values);
}

void hw_prompt_search(hw_buf *out, const hw_brief *brief, const char *query)
{
    HW_AUTO(hw_json) *values = hw_json_new_object();
    put_matches(values, brief, query, TOOLS_FOUND);
    hw_template_render(out, "search.md", values);
}

void hw_prompt_unusable(hw_buf *out, const char *fault)
{
    HW_AUTO(hw_json) *values = hw_json_new_object();
    hw_json_put_text(values, "fault", fault);
    hw_template_render(out, "unusable.md", values);
}

/* What the program asked for, even if a reviewer changed it: a replay goes by that. */
static void add_call(hw_buf *out, const hw_json *call)
{
    const hw_json *requested = hw_json_get(call, "requested_arguments");
    const char *reason = hw_json_get_text(call, "reason", NULL);
    hw_buf_printf(out, "- %s ", hw_json_get_text(call, "tool", "?"));
    add_preview(out, requested ? requested : hw_json_get(call, "arguments"));
    hw_buf_printf(out, ": %s", hw_json_get_text(call, "outcome", ""));
    if (requested) {
        hw_buf_add_text(out, ", changed by a reviewer to ");
        add_preview(out, hw_json_get(call, "arguments"));
    }
    hw_buf_printf(out, "%s%s\n", reason ? ": " : "", reason ? reason : "");
}

static void put_calls(hw_json *values, const hw_json *calls, size_t limit)
{
    static const char *const remarkable[] = { "denied", "unknown" };
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_JSON_EACH (call, calls) {
        add_call(&text, call);
        for (size_t i = 0; i < HW_COUNT(remarkable); i++)
            if (strcmp(hw_json_get_text(call, "outcome", ""), remarkable[i]) == 0)
                hw_json_put_bool(values, remarkable[i], true);
    }
    hw_template_put_buf(values, "calls", &text, limit);
}

/* A traceback ends with the program's own error, but not with the host's reason to stop it. */
static void put_error(hw_json *values, const hw_json *error, size_t limit)
{
    const char *traceback = hw_json_get_text(error, "traceback", "");
    const char *message = hw_json_get_text(error, "message", "");
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, traceback);
    if (hw_json_first(error) && (!*traceback || !strstr(traceback, message)))
        hw_buf_printf(&text, "%s: %s", hw_json_get_text(error, "type", ""), message);
    hw_template_put_buf(values, "error", &text, limit);
}

void hw_prompt_observation(hw_buf *out, const hw_brief *brief, const hw_observation *observation)
{
    const hw_json *result = observation->result;
    size_t limit = (size_t)brief->config->agent.max_observation_bytes;
    bool steps = brief->pattern == HW_PATTERN_STEPS;
    HW_AUTO(hw_json) *values = hw_json_new_object();
    HW_AUTO_BUF hw_buf value = { 0 };
    if (hw_json_type_of(hw_json_get(result, "value")) > HW_JSON_NULL)
        hw_json_write(&value, hw_json_get(result, "value"));
    hw_template_put_buf(values, "value", &value, limit);
    hw_template_put(values, "stdout", hw_json_get_text(result, "stdout", ""), limit);
    hw_template_put(values, "stderr", hw_json_get_text(result, "stderr", ""), limit);
    if (strcmp(hw_json_get_text(result, "status", ""), "unresolved") != 0) /* its calls say so */
        put_error(values, hw_json_get(result, "error"), limit);
    put_calls(values, hw_json_get(result, "calls"), limit);
    hw_json_put_text(values, "rejection", observation->rejection);
    hw_json_put_bool(values, "steps", steps);
    hw_json_put_bool(values, "replays", !steps && !brief->plans);
    hw_json_put_bool(values, "succeeded",
                     strcmp(hw_json_get_text(result, "status", ""), "ok") == 0 &&
                         !*observation->rejection);
    hw_json_put_bool(values, "lost", observation->lost);
    hw_json_put_int(values, "left", observation->steps_left);
    hw_template_render(out, "observation.md", values);
}
