#include "run/files/orders.h"

#include <string.h>

static const struct {
    const char *name;
    hw_file_order_fn *carry_out;
} verbs[] = {
    { "send", hw_upload_begin },        { "write", hw_upload_write },
    { "pipe", hw_upload_receive },      { "abandon", hw_upload_abandon },
    { "fetch", hw_download_begin },     { "read", hw_download_read },
    { "release", hw_download_release },
};

hw_json *hw_file_orders_carry_out(hw_file_orders *orders, const hw_file_order *order)
{
    const char *name = hw_json_get_text(order->fields, "do", "");
    hw_json *reply = hw_json_new_object();
    hw_error why;
    int rc = hw_fail(&why, -EINVAL, "there is no such order");
    for (size_t i = 0; i < HW_COUNT(verbs); i++)
        if (strcmp(name, verbs[i].name) == 0)
            rc = verbs[i].carry_out(orders, order, reply, &why);
    if (rc < 0)
        hw_json_put_text(reply, "reason", why.message);
    return reply;
}

void hw_file_orders_clear(hw_file_orders *orders)
{
    hw_uploads_clear(orders);
    hw_json_free(orders->downloads);
}
