/* One line of the report that `doctor` gives. */
#pragma once

#include "base/json/json.h"

/* `status` is "ok", "warning" or "failed". `cure` may be NULL. */
static inline void hw_check_add(hw_json *checks, const char *name, const char *status,
                                const char *detail, const char *cure)
{
    hw_json *check = hw_json_append(checks, hw_json_new_object());
    hw_json_put_text(check, "name", name);
    hw_json_put_text(check, "status", status);
    hw_json_put_text(check, "detail", detail);
    hw_json_put_text(check, "cure", cure);
}
