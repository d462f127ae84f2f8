#include "cmd/hatchway/remote/request.h"

#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/output/answer.h"

static const struct wish {
    const char *setting, *member;
    bool is_limit;
} wishes[] = {
    { "sandbox.timeout", "timeout", true },
    { "max_tool_calls", "max_tool_calls", true },
    { "sandbox.max_output", "max_output", true },
    { "agent.pattern", "pattern", false },
};

static void put_wish(hw_json *order, const struct wish *wish, const char *text)
{
    hw_json *parent = order;
    if (wish->is_limit)
        parent = hw_json_get(order, "limits") ?: hw_json_put(order, "limits", hw_json_new_object());
    HW_AUTO(hw_json) *value = NULL;
    bool is_number = hw_json_parse_text(text, &value, NULL) == 0 && hw_json_digits(value);
    hw_json_put(parent, wish->member, is_number ? HW_TAKE(value) : hw_json_new_text(text));
}

static int take_override(hw_json *order, const cli_override *given, hw_error *err)
{
    const char *fixed = given->option->setting;
    const char *key = fixed ?: given->value;
    size_t size = strcspn(key, "=");
    for (const struct wish *wish = wishes; wish < wishes + HW_COUNT(wishes); wish++) {
        if (strncmp(key, wish->setting, size) == 0 && !wish->setting[size] &&
            (fixed || key[size])) {
            put_wish(order, wish, fixed ? given->value : key + size + 1);
            return 0;
        }
    }
    return hw_fail(err, -EINVAL,
                   "%s%s%.*s does not go with --server: the service has its own settings",
                   given->option->name, fixed ? "" : " ", fixed ? 0 : (int)size, key);
}

int cli_order_new(const cli_arguments *arguments, hw_json **out, hw_error *err)
{
    if (arguments->values[CLI_OPTION_CONFIG])
        return hw_fail(err, -EINVAL,
                       "--config does not go with --server: the service has its own settings");
    HW_AUTO(hw_json) *order = hw_json_new_object();
    for (size_t i = 0; i < arguments->override_count; i++)
        if (take_override(order, &arguments->overrides[i], err) < 0)
            return -EINVAL;
    hw_json_put_bool(order, "wait", false);
    *out = HW_TAKE(order);
    return 0;
}

static int put_inputs(hw_json *order, const hw_json *inputs, const hw_hooks *hooks, hw_error *err)
{
    HW_AUTO_FREE char *paths = hw_json_print(inputs);
    HW_AUTO(cli_reply) *packed = NULL;
    int rc = paths ? hw_inputs_pack(paths, hooks, &packed, err) : hw_fail_memory(err);
    if (rc == 0)
        hw_json_put(order, "inputs", hw_json_new_printed(packed));
    return rc;
}

static int put_text(hw_json *order, cli_submission submission, hw_error *err)
{
    if (submission.kind != CLI_SUBMIT_APPLY) {
        if (hw_utf8_valid_size(submission.text, strlen(submission.text)) < strlen(submission.text))
            return hw_fail(err, -EINVAL, "the text is not valid UTF-8");
        hw_json_put_text(order, submission.kind == CLI_SUBMIT_RUN ? "code" : "task",
                         submission.text);
        return 0;
    }
    hw_json *plan = NULL;
    if (hw_json_parse_text(submission.text, &plan, err) < 0)
        return hw_wrap(err, -EINVAL, "the plan");
    hw_json_put(order, "plan", plan);
    return 0;
}

int cli_order_check(cli_submission submission, const hw_json *options, const char **path,
                    uint64_t *input_bytes, hw_error *err)
{
    static const char *const paths[] = {
        [CLI_SUBMIT_RUN] = "/v1/runs",
        [CLI_SUBMIT_ASK] = "/v1/ask",
        [CLI_SUBMIT_APPLY] = "/v1/plans/apply",
    };
    bool plans = hw_json_is_true(hw_json_get(options, "plan"));
    if (plans && submission.kind == CLI_SUBMIT_ASK)
        return hw_fail(err, -EINVAL, "--plan does not go with --server for `ask`, only for `run`");
    *path = plans ? "/v1/plans" : paths[submission.kind];
    if (!hw_json_get(options, "inputs"))
        return 0;
    HW_AUTO_FREE char *inputs = hw_json_print(hw_json_get(options, "inputs"));
    return inputs ? hw_inputs_measure(inputs, input_bytes, err) : hw_fail_memory(err);
}

int cli_order_fill(hw_json *order, cli_submission submission, hw_json *options,
                   const hw_hooks *hooks, hw_error *err)
{
    static const char *const passed_on[] = { "caller",  "context", "filename",
                                             "recheck", "resume",  "vars" };
    for (size_t i = 0; i < HW_COUNT(passed_on); i++)
        if (hw_json_get(options, passed_on[i]))
            hw_json_put(order, passed_on[i], hw_json_take(options, passed_on[i]));
    const hw_json *inputs = hw_json_get(options, "inputs");
    int rc = put_text(order, submission, err);
    return rc < 0 || !inputs ? rc : put_inputs(order, inputs, hooks, err);
}
