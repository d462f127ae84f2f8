/* The section `approval.notify`. */
#include <string.h>

#include "config/fields.h"

static int read_notify(const hw_reading *r, const hw_field *field, const hw_json *value, void *out)
{
    hw_notify_config *notify = out;
    int rc = hw_fields_read(r, field->fields, value, notify);
    if (rc == 0 && notify->page && strpbrk(notify->page, "#?|<> "))
        return hw_refuse(r, hw_json_get(value, "page"),
                         "give the page's address alone, such as https://hatchway.example.com");
    return rc;
}

const hw_field_kind hw_kind_notify = { .read = read_notify };
