/* Part of config.h: the sections `tools` and `mcpServers`. */
#pragma once

#include "base/json/json.h"

typedef enum hw_effect {
    HW_EFFECT_READ,
    HW_EFFECT_WRITE,
    HW_EFFECT_IRREVERSIBLE
} hw_effect;

const char *hw_effect_name(hw_effect effect);

typedef enum hw_method {
    HW_METHOD_GET,
    HW_METHOD_HEAD,
    HW_METHOD_POST,
    HW_METHOD_PUT,
    HW_METHOD_PATCH,
    HW_METHOD_DELETE,
} hw_method;

const char *hw_method_name(hw_method method);
bool hw_method_parse(const char *name, hw_method *out);

typedef struct hw_http_config {
    hw_method method;
    const char *url;            /* a template, not yet checked as one */
    const hw_json *headers;     /* name: template */
    const char *const *secrets; /* the parts of those that must not be shown; NULL with no `url` */
    const char *const *keys;    /* those among them that are surely credentials, and never data */
} hw_http_config;

typedef enum hw_tool_kind {
    HW_TOOL_COMMAND,
    HW_TOOL_HTTP,
    HW_TOOL_HTTP_REQUEST, /* the one that `sandbox.network: restricted` brings */
    HW_TOOL_CALLBACK,
    HW_TOOL_MCP,
} hw_tool_kind;

typedef struct hw_tool_config {
    const char *name;
    hw_tool_kind kind;
    const hw_json *definition; /* as written */
    const char *description;
    const hw_json *parameters; /* a JSON Schema, not yet checked as one */
    const hw_json *returns;    /* likewise */
    const hw_json *bind;       /* argument name: "caller", "context" or "context.a.b" */
    int64_t timeout_ms;
    int64_t cost;               /* in millionths */
    const char *const *command; /* empty for other kinds */
    const char *const *env;     /* "NAME=value" */
    hw_http_config http;
    hw_effect effect;          /* after `effects` */
    bool effect_is_overridden; /* by `effects` */
    bool idempotent;           /* the same call again has no further effect */
    bool is_own;               /* a caller brought it along, and answers its calls */
    hw_tool_fn *callback;
    void *callback_data;
} hw_tool_config;

typedef enum hw_server_type {
    HW_SERVER_UNSTATED,
    HW_SERVER_STDIO,
    HW_SERVER_HTTP,
    HW_SERVER_SSE, /* known only to be refused */
} hw_server_type;

/* An entry of `mcpServers`. It has either a `command` or a `url`. */
typedef struct hw_server_config {
    const char *name;
    const hw_json *definition; /* as written */
    hw_server_type type;
    bool disabled;
    const char *const *command; /* followed by `arguments` */
    const char *const *arguments;
    const char *const *env; /* "NAME=value", after those of `env_file`; the last one counts */
    const char *env_file;
    const char *folder;
    const char *url;
    const char *const *headers; /* "Name: value" */
    const char *const *secrets; /* the parts of those two that must not be shown, or NULL */
    const char *const *keys;    /* those of them that surely are credentials, or NULL */
    const hw_json *include;     /* a list of globs */
    const hw_json *exclude;     /* likewise */
    bool trust_annotations;
    int64_t timeout_ms;
    int64_t start_timeout_ms;
    int64_t cost; /* in millionths */
} hw_server_config;
