/* The settings of config_tools.h. */
#include "config/table_rows.h"

static const hw_choice methods[] = {
    { "GET", HW_METHOD_GET },
    { "HEAD", HW_METHOD_HEAD },
    { "POST", HW_METHOD_POST },
    { "PUT", HW_METHOD_PUT },
    { "PATCH", HW_METHOD_PATCH },
    { "DELETE", HW_METHOD_DELETE },
    { 0 },
};

const hw_choice hw_effect_choices[] = {
    { "read", HW_EFFECT_READ },
    { "write", HW_EFFECT_WRITE },
    { "irreversible", HW_EFFECT_IRREVERSIBLE },
    { 0 },
};

static const hw_choice server_types[] = {
    { "stdio", HW_SERVER_STDIO },
    { "http", HW_SERVER_HTTP },
    { "streamable-http", HW_SERVER_HTTP },
    { "streamableHttp", HW_SERVER_HTTP },
    { "sse", HW_SERVER_SSE },
    { 0 },
};

#define OWNER hw_http_config
static const hw_field http_fields[] = {
    { FIELD("method", choice, method), .fallback = "GET", .choices = methods },
    { FIELD("url", name, url), .required = true },
    { FIELD("headers", headers, headers) },
    { 0 },
};
#undef OWNER

#define OWNER hw_tool_config
const hw_field hw_tool_fields[] = {
    { FIELD("command", command, command) },
    { FIELD("description", text, description) },
    { FIELD("effect", choice, effect), .fallback = "write", .choices = hw_effect_choices },
    { FIELD("idempotent", switch, idempotent) },
    { FIELD("parameters", json, parameters) },
    { FIELD("returns", json, returns) },
    { FIELD("bind", bind, bind) },
    { FIELD("env", env, env) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "60s", RANGE(1, MAX_DURATION) },
    { FIELD("cost", cost, cost), .fallback = "1", RANGE(0, MAX_COST) },
    { FIELD("http", http, http), .fields = http_fields },
    { 0 },
};
#undef OWNER

const hw_tool_key hw_tool_keys[] = {
    { "http", HW_TOOL_HTTP, "an HTTP tool" },
    { "command", HW_TOOL_COMMAND, "a command tool" },
    { 0 },
};

#define OWNER hw_server_config
const hw_field hw_server_fields[] = {
    { FIELD("command", program, command) },
    { FIELD("args", words, arguments) },
    { FIELD("env", env, env) },
    { FIELD("envFile", path, env_file) },
    { FIELD("cwd", path, folder) },
    { FIELD("url", url, url) },
    { FIELD("headers", server_headers, headers) },
    { FIELD("type", choice, type), .choices = server_types },
    { FIELD("include", globs, include) },
    { FIELD("exclude", globs, exclude) },
    { FIELD("trust_annotations", switch, trust_annotations) },
    { FIELD("timeout", duration, timeout_ms), .fallback = "60s", RANGE(1, MAX_DURATION) },
    { FIELD("start_timeout", duration, start_timeout_ms), .fallback = "60s",
      RANGE(1, MAX_DURATION) },
    { FIELD("cost", cost, cost), .fallback = "1", RANGE(0, MAX_COST) },
    { FIELD("disabled", switch, disabled) },
    { FOREIGN("autoApprove") },
    { FOREIGN("alwaysAllow") },
    { FOREIGN("description") },
    { FOREIGN("dev") },
    { FOREIGN("gallery") },
    { FOREIGN("version") },
    { FOREIGN("transport") },
    { FOREIGN("transportType") },
    { 0 },
};
#undef OWNER

const char *hw_effect_name(hw_effect effect)
{
    return hw_choice_name(hw_effect_choices, (int)effect);
}

const char *hw_method_name(hw_method method)
{
    return hw_choice_name(methods, (int)method);
}

bool hw_method_parse(const char *name, hw_method *out)
{
    const hw_choice *choice = hw_choice_find(methods, name);
    if (choice)
        *out = (hw_method)choice->value;
    return choice;
}
