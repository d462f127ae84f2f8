#include "gate/state/objections.h"

#include <stdio.h>
#include <string.h>

#include "base/json/decimal.h"

static void add_clause(hw_buf *text, const char *clause)
{
    hw_buf_printf(text, "%s%s", text->size ? "; " : "", clause);
}

void hw_objections_add(hw_objections *all, const hw_objection *one)
{
    if (one->action > all->action) {
        all->action = one->action;
        (void)snprintf(all->setting, sizeof all->setting, "%s", one->setting);
        hw_buf_clear(&all->reason);
        hw_buf_clear(&all->advice);
    }
    if (one->action == all->action) {
        add_clause(&all->reason, one->reason);
        add_clause(&all->advice, one->advice ?: one->reason);
    }
    all->raised = all->raised ?: hw_json_new_object();
    hw_json *details = hw_json_put(all->raised, one->setting, hw_json_new_object());
    if (one->excess)
        hw_json_put(details, "excess", hw_json_new_number(one->excess));
    if (one->value)
        hw_json_put_text(details, "value", one->value);
}

void hw_objections_clear(hw_objections *objections)
{
    hw_buf_clear(&objections->reason);
    hw_buf_clear(&objections->advice);
    hw_json_free(objections->raised);
    hw_json_free(objections->unenforced);
    *objections = (hw_objections){ 0 };
}

hw_json *hw_objection_describe(const hw_objection *objection)
{
    hw_json *fields = hw_json_new_object();
    hw_json_put_text(fields, "mode", objection->mode == HW_MODE_LOG ? "log" : "enforce");
    hw_json_put_text(fields, "action",
                     objection->action ? hw_action_name(objection->action) : "undecided");
    hw_json_put_text(fields, "decided_by", objection->setting);
    hw_json_put_text(fields, "reason", objection->reason);
    return fields;
}

static const char *excess_in(const hw_json *details)
{
    return hw_json_digits(hw_json_get(details, "excess")) ?: "0";
}

bool hw_objections_were_shown(const hw_objections *objections, const hw_json *shown)
{
    HW_JSON_EACH (now, objections->raised) {
        const hw_json *then = hw_json_get(shown, hw_json_key(now));
        if (!then || hw_decimal_compare(excess_in(now), excess_in(then)) > 0 ||
            strcmp(hw_json_get_text(now, "value", ""), hw_json_get_text(then, "value", "")) != 0)
            return false;
    }
    return objections->action == HW_ACTION_AUTO || hw_json_is_whole(objections->raised);
}
