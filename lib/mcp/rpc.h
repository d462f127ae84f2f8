/* JSON-RPC 2.0 messages, as MCP narrows them. */
#pragma once

#include "base/json/json.h"

enum {
    HW_RPC_PARSE_ERROR = -32700,
    HW_RPC_INVALID_REQUEST = -32600,
    HW_RPC_METHOD_NOT_FOUND = -32601,
    HW_RPC_INVALID_PARAMS = -32602,
    HW_RPC_INTERNAL_ERROR = -32603,
    HW_RPC_HEADER_MISMATCH = -32020,
    HW_RPC_UNSUPPORTED_REVISION = -32022,
};

typedef enum hw_rpc_kind {
    HW_RPC_INVALID,
    HW_RPC_REQUEST,
    HW_RPC_NOTIFICATION,
    HW_RPC_RESULT,
    HW_RPC_ERROR,
} hw_rpc_kind;

/* A view into a message. What its kind does not have is NULL. */
typedef struct hw_rpc {
    hw_rpc_kind kind;
    const hw_json *id; /* a string or a number; an invalid message may have one too */
    const char *method;
    const hw_json *params; /* an object, or NULL */
    const hw_json *result; /* an object */
    int64_t code;
    const char *message; /* of an error; of an invalid message, what is wrong with it */
    const hw_json *data;
} hw_rpc;

/* Parses a peer's text within bounds. Revision 2025-03-26 allows an array of messages. */
int hw_rpc_parse(const char *text, size_t size, hw_json **out, hw_error *err);
hw_rpc hw_rpc_read(const hw_json *message);

/* These copy `id`, and take `params`, `result` and `data`. `params` and `data` may be NULL. */
hw_json *hw_rpc_request(int64_t id, const char *method, hw_json *params);
hw_json *hw_rpc_notification(const char *method, hw_json *params);
hw_json *hw_rpc_result(const hw_json *id, hw_json *result);
/* `id` is NULL if the request's could not be read. */
hw_json *hw_rpc_error(const hw_json *id, int code, const char *message, hw_json *data);
