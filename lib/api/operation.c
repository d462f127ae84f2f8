#include "api/operation.h"

#include <string.h>
#include <sys/param.h>

#include <stddef.h>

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

int hw_hooks_read(const hw_hooks *hooks, hw_hooks *out, hw_error *err)
{
    *out = (hw_hooks){ 0 };
    if (!hooks)
        return 0;
    if (hooks->size < SMALLEST_HOOKS || hooks->size > LARGEST_HOOKS)
        return hw_fail(err, -EINVAL, "hw_hooks has the wrong size; start from HW_HOOKS_INIT");
    /* A newer caller may be asking for something that we would silently not do. */
    for (size_t i = sizeof *hooks; i < hooks->size; i++)
        if (((const unsigned char *)hooks)[i] != 0)
            return hw_fail(err, -ENOTSUP, "hw_hooks has a member that this library does not know");

    memcpy(out, hooks, MIN(hooks->size, sizeof *out));
    return 0;
}

int hw_hooks_cancel_fd(const hw_hooks *hooks)
{
    return hooks->cancel ? hooks->cancel->fd : -1;
}

int hw_control_init(hw_control *control, const hw_hooks *hooks, hw_error *err)
{
    hw_hooks known;
    int rc = hw_hooks_read(hooks, &known, err);
    control->cancel_fd = hw_hooks_cancel_fd(&known);
    return rc < 0 ? rc : hw_events_new(&known, NULL, NULL, &control->events, err);
}

void hw_control_clear(hw_control *control)
{
    hw_events_free(HW_TAKE(control->events));
}

int hw_operation_return(const hw_json *document, char **out, hw_error *err)
{
    char *text = hw_json_print(document);
    if (!text)
        return hw_fail_memory(err);
    *out = text;
    return 0;
}
