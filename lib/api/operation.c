#include "api/operation.h"

#include <string.h>
#include <sys/param.h>

#include "run/program.h"

/* That of the first release. A caller built against it lacks any later member. */
#define SMALLEST_HOOKS (offsetof(hw_hooks, on_call) + sizeof(hw_tool_fn *))
#define LARGEST_HOOKS 4096

struct hw_cancel {
    int fd;
};

const char *hw_version(void)
{
    return HW_VERSION;
}

void hw_free(void *text)
{
    free(text);
}

int hw_cancel_new(hw_cancel **out, hw_error *err)
{
    HW_AUTO_FREE hw_cancel *cancel = malloc(sizeof *cancel);
    int rc = cancel ? hw_flag_new(&cancel->fd, err) : hw_fail_memory(err);
    if (rc == 0)
        *out = HW_TAKE(cancel);
    return rc;
}

void hw_cancel_trigger(hw_cancel *cancel)
{
    hw_flag_raise(cancel->fd);
}

void hw_cancel_free(hw_cancel *cancel)
{
    if (cancel)
        hw_fd_close(&cancel->fd);
    free(cancel);
}

int hw_operation_init(hw_operation *operation, const hw_hooks *hooks, hw_error *err)
{
    operation->control.cancel_fd = -1;
    if (!hooks)
        return 0;
    if (hooks->size < SMALLEST_HOOKS || hooks->size > LARGEST_HOOKS)
        return hw_fail(err, -EINVAL, "hw_hooks has the wrong size; start from HW_HOOKS_INIT");
    /* A newer caller may be asking for something that we would silently not do. */
    for (size_t i = sizeof *hooks; i < hooks->size; i++)
        if (((const unsigned char *)hooks)[i] != 0)
            return hw_fail(err, -ENOTSUP, "hw_hooks has a member that this library does not know");

    hw_hooks known = { 0 };
    memcpy(&known, hooks, MIN(hooks->size, sizeof known));
    if (known.cancel)
        operation->control.cancel_fd = known.cancel->fd;
    operation->user_data = known.user_data;
    operation->on_call = known.on_call;
    return hw_events_new(known.on_event, known.event_types, known.user_data,
                         &operation->control.events, err);
}

int hw_operation_serve(const hw_operation *operation, hw_program *request, hw_error *err)
{
    if (hw_json_first(request->own_tools) && !operation->on_call)
        return hw_fail(err, -EINVAL, "own_tools needs hooks with an on_call to answer their calls");
    request->run_data = operation->user_data;
    request->on_call = operation->on_call;
    return 0;
}

void hw_operation_clear(hw_operation *operation)
{
    hw_events_free(HW_TAKE(operation->control.events));
}

int hw_operation_return(const hw_json *document, char **out, hw_error *err)
{
    char *text = hw_json_print(document);
    if (!text)
        return hw_fail_memory(err);
    *out = text;
    return 0;
}
