#include "agent/prompt.h"

#include <string.h>

#include "base/embedded.h"
#include "base/text.h"
#include "catalog/catalog.h"

#define TOOLS_SUGGESTED 5
#define TOOLS_FOUND 10
#define LONGEST_LISTING 4000
#define LONGEST_PREVIEW 200

extern const hw_embedded hw_agent_prompts[];

/* `*at` is the start of a name, and moves past its braces. */
static const hw_json *take_value(const char **at, const hw_json *values)
{
    size_t size = strcspn(*at, "}");
    const char *name = *at;
    *at += size + strspn(*at + size, "}");
    HW_JSON_EACH (value, values)
        if (strlen(hw_json_key(value)) == size && memcmp(hw_json_key(value), name, size) == 0)
            return value;
    return NULL;
}

static bool is_set(const hw_json *value)
{
    const char *text = hw_json_text(value);
    return text ? *text != '\0' : hw_json_is_true(value) || hw_json_is(value, HW_JSON_NUMBER);
}

static void fill_line(hw_buf *out, const char *at, const char *end, const hw_json *values)
{
    while (strncmp(at, "{{?", 3) == 0 || strncmp(at, "{{!", 3) == 0) {
        bool wanted = at[2] == '?';
        at += 3;
        if (is_set(take_value(&at, values)) != wanted)
            return;
    }
    while (at < end) {
        if (strncmp(at, "{{", 2) != 0) {
            hw_buf_add_char(out, *at++);
            continue;
        }
        at += 2;
        const hw_json *value = take_value(&at, values);
        if (hw_json_text(value))
            hw_buf_add_text(out, hw_json_text(value));
        else if (value)
            hw_json_write(out, value);
    }
}

void hw_template_expand(hw_buf *out, const char *text, const hw_json *values)
{
    while (*text) {
        const char *end = strchrnul(text, '\n');
        end += *end != '\0';
        fill_line(out, text, end, values);
        text = end;
    }
    out->failed |= !hw_json_is_whole(values);
}

/* Appends a file of prompts/, filled in. */
static void template_render(hw_buf *out, const char *file, const hw_json *values)
{
    const hw_embedded *found = hw_embedded_find(hw_agent_prompts, file);
    if (found)
        hw_template_expand(out, found->text, values);
    out->failed |= !found;
}

void hw_template_put(hw_json *values, const char *name, const char *text, size_t limit)
{
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    const char *data = hw_buf_text(&bytes);
    size_t end = bytes.size;
    while (end > 0 && data[end - 1] == '\n')
        end--;
    size_t head = end > limit ? hw_utf8_whole_size(data, limit / 2) : end;
    size_t tail = end > limit ? hw_utf8_whole_size(data, end - limit / 2) : end;

    HW_AUTO_BUF hw_buf kept = { .failed = bytes.failed };
    hw_buf_add(&kept, data, head);
    if (tail > head)
        hw_buf_printf(&kept, "\n[%zu bytes left out]\n", tail - head);
    hw_buf_add(&kept, data + tail, end - tail);
    hw_json_put(values, name,
                kept.failed ? NULL : hw_json_new_bytes(hw_buf_text(&kept), kept.size));
}

/* The same for the text in a buffer. */
static void template_put_buf(hw_json *values, const char *name, const hw_buf *text, size_t limit)
{
    if (text->failed)
        hw_json_put(values, name, NULL);
    else
        hw_template_put(values, name, hw_buf_text(text), limit);
}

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

static void put_matches(hw_json *values, const hw_task_spec *spec, const char *query, size_t most)
{
    HW_AUTO(hw_json) *found = hw_catalog_search(spec->tools, query, most);
    HW_AUTO_BUF hw_buf text = { .failed = !found };
    hw_catalog_define(&text, found);
    template_put_buf(values, "definitions", &text, SIZE_MAX);
}

static void put_tools(hw_json *values, const hw_task_spec *spec)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    bool whole =
        hw_catalog_present(&text, spec->tools, (size_t)spec->config->agent.max_tool_text_bytes);
    template_put_buf(values, whole ? "definitions" : "index", &text, SIZE_MAX);
    hw_json_put_int(values, "tool_count", (int64_t)hw_json_count(spec->tools));
    if (!whole)
        put_matches(values, spec, spec->task, TOOLS_SUGGESTED);
}

static void put_data(hw_json *values, const hw_task_spec *spec)
{
    HW_AUTO_BUF hw_buf inputs = { 0 };
    HW_JSON_EACH (input, spec->inputs) {
        hw_buf_add_text(&inputs, "- input/");
        hw_text_escape_line(&inputs, hw_json_get_text(input, "name", ""));
        hw_buf_printf(&inputs, " (%lld bytes)\n",
                      (long long)hw_json_int(hw_json_get(input, "bytes"), 0));
    }
    template_put_buf(values, "inputs", &inputs, LONGEST_LISTING);

    HW_AUTO_BUF hw_buf vars = { 0 };
    HW_JSON_EACH (var, spec->vars) {
        hw_buf_printf(&vars, "- %s = ", hw_json_key(var));
        add_preview(&vars, var);
        hw_buf_add_char(&vars, '\n');
    }
    template_put_buf(values, "vars", &vars, SIZE_MAX);
}

static void put_packages(hw_json *values, const hw_config *config)
{
    HW_AUTO_BUF hw_buf names = { 0 };
    for (const char *const *package = config->sandbox.packages; package && *package; package++)
        hw_buf_printf(&names, "%s%s", names.size ? ", " : "", *package);
    template_put_buf(values, "packages", &names, LONGEST_LISTING);
}

static void put_sandbox(hw_json *values, const hw_task_spec *spec)
{
    const hw_config *config = spec->config;
    hw_json_put_int(values, "max_tool_calls", spec->limits.max_tool_calls);
    hw_json_put_text(values, "timeout", hw_duration_text(spec->limits.timeout_ms).text);
    hw_json_put_bool(values, "network", config->sandbox.network == HW_NETWORK_FULL);
    hw_json_put_text(values, "image", config->sandbox.image);
    put_packages(values, config);
}

void hw_prompt_system(hw_buf *out, const hw_task_spec *spec)
{
    HW_AUTO(hw_json) *values = hw_json_new_object();
    HW_AUTO_BUF hw_buf schema = { 0 };
    if (spec->answer_schema)
        hw_json_write(&schema, spec->answer_schema);
    template_put_buf(values, "answer_schema", &schema, SIZE_MAX);
    hw_json_put_bool(values, "steps", spec->pattern == HW_PATTERN_STEPS);
    hw_json_put_int(values, "max_steps", spec->max_steps);
    hw_json_put_bool(values, "plan", spec->plans);
    hw_json_put_text(values, "instructions", spec->instructions);
    put_sandbox(values, spec);
    put_data(values, spec);
    put_tools(values, spec);
    template_render(out, "system.md", values);
}

void hw_prompt_search(hw_buf *out, const hw_task_spec *spec, const char *query)
{
    HW_AUTO(hw_json) *values = hw_json_new_object();
    put_matches(values, spec, query, TOOLS_FOUND);
    template_render(out, "search.md", values);
}

void hw_prompt_unusable(hw_buf *out, const char *fault)
{
    HW_AUTO(hw_json) *values = hw_json_new_object();
    hw_json_put_text(values, "fault", fault);
    template_render(out, "unusable.md", values);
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
    template_put_buf(values, "calls", &text, limit);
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
    template_put_buf(values, "error", &text, limit);
}

void hw_prompt_observation(hw_buf *out, const hw_task_spec *spec, const hw_observation *observation)
{
    const hw_json *result = observation->result;
    size_t limit = (size_t)spec->config->agent.max_observation_bytes;
    bool steps = spec->pattern == HW_PATTERN_STEPS;
    HW_AUTO(hw_json) *values = hw_json_new_object();
    HW_AUTO_BUF hw_buf value = { 0 };
    if (hw_json_type_of(hw_json_get(result, "value")) > HW_JSON_NULL)
        hw_json_write(&value, hw_json_get(result, "value"));
    template_put_buf(values, "value", &value, limit);
    hw_template_put(values, "stdout", hw_json_get_text(result, "stdout", ""), limit);
    hw_template_put(values, "stderr", hw_json_get_text(result, "stderr", ""), limit);
    if (strcmp(hw_json_get_text(result, "status", ""), "unresolved") != 0) /* its calls say so */
        put_error(values, hw_json_get(result, "error"), limit);
    put_calls(values, hw_json_get(result, "calls"), limit);
    hw_json_put_text(values, "rejection", observation->rejection);
    hw_json_put_bool(values, "steps", steps);
    hw_json_put_bool(values, "replays", !steps && !spec->plans);
    hw_json_put_bool(values, "succeeded",
                     strcmp(hw_json_get_text(result, "status", ""), "ok") == 0 &&
                         !*observation->rejection);
    hw_json_put_bool(values, "lost", observation->lost);
    hw_json_put_int(values, "left", observation->steps_left);
    template_render(out, "observation.md", values);
}
