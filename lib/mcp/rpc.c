#include "mcp/rpc.h"

#include <string.h>

#define LARGE_MESSAGE ((size_t)64 << 10)

int hw_rpc_parse(const char *text, size_t size, hw_json **out, hw_error *err)
{
    static const char *const results[] = { "structuredContent", NULL };
    static const hw_json_unparsed large = { results, 2, SIZE_MAX };
    return hw_json_parse_partly(text, size, HW_JSON_FOREIGN, size < LARGE_MESSAGE ? NULL : &large,
                                out, err);
}

static hw_rpc invalid(const hw_json *id, const char *why)
{
    return (hw_rpc){ .id = id, .code = HW_RPC_INVALID_REQUEST, .message = why };
}

static hw_rpc read_call(const hw_json *message, const hw_json *id)
{
    const char *method = hw_json_get_text(message, "method", NULL);
    const hw_json *params = hw_json_get(message, "params");
    if (hw_json_is(params, HW_JSON_NULL))
        params = NULL;
    if (!method)
        return invalid(id, "its method is not a string");
    if (!id && hw_json_get(message, "id"))
        return invalid(NULL, "its id is not a string or a number");
    if (params && !hw_json_is(params, HW_JSON_OBJECT))
        return invalid(id, "its params are not an object");
    hw_rpc_kind kind = id ? HW_RPC_REQUEST : HW_RPC_NOTIFICATION;
    return (hw_rpc){ .kind = kind, .id = id, .method = method, .params = params };
}

static hw_rpc read_response(const hw_json *message, const hw_json *id)
{
    const hw_json *result = hw_json_get(message, "result");
    const hw_json *error = hw_json_get(message, "error");
    if (hw_json_is(error, HW_JSON_OBJECT))
        return (hw_rpc){
            .kind = HW_RPC_ERROR,
            .id = id,
            .code = hw_json_int(hw_json_get(error, "code"), 0),
            .message = hw_json_get_text(error, "message", ""),
            .data = hw_json_get(error, "data"),
        };
    if (!id || !hw_json_is(result, HW_JSON_OBJECT))
        return invalid(id, "it is not a request, a notification, a result or an error");
    return (hw_rpc){ .kind = HW_RPC_RESULT, .id = id, .result = result };
}

hw_rpc hw_rpc_read(const hw_json *message)
{
    const hw_json *id = hw_json_get(message, "id");
    if (!hw_json_text(id) && !hw_json_digits(id))
        id = NULL;
    if (strcmp(hw_json_get_text(message, "jsonrpc", ""), "2.0") != 0)
        return invalid(id, "it is not a JSON-RPC 2.0 message");
    return hw_json_get(message, "method") ? read_call(message, id) : read_response(message, id);
}

static hw_json *envelope(void)
{
    hw_json *message = hw_json_new_object();
    hw_json_put_text(message, "jsonrpc", "2.0");
    return message;
}

hw_json *hw_rpc_notification(const char *method, hw_json *params)
{
    hw_json *message = envelope();
    hw_json_put_text(message, "method", method);
    if (params)
        hw_json_add(message, "params", params);
    return message;
}

hw_json *hw_rpc_request(int64_t id, const char *method, hw_json *params)
{
    hw_json *message = hw_rpc_notification(method, params);
    hw_json_put_int(message, "id", id);
    return message;
}

hw_json *hw_rpc_result(const hw_json *id, hw_json *result)
{
    hw_json *message = envelope();
    hw_json_add(message, "id", hw_json_copy(id));
    hw_json_add(message, "result", result);
    return message;
}

hw_json *hw_rpc_error(const hw_json *id, int code, const char *message, hw_json *data)
{
    hw_json *error = hw_json_new_object();
    hw_json_put_int(error, "code", code);
    hw_json_put_text(error, "message", message);
    if (data)
        hw_json_add(error, "data", data);
    hw_json *response = envelope();
    hw_json_add(response, "id", hw_json_copy(id));
    hw_json_add(response, "error", error);
    return response;
}
