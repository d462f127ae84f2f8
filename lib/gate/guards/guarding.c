#include "gate/guards/guarding.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "redact/redactor.h"

#define LONGEST_SHOWN 80

hw_setting_name hw_guarding_setting(const hw_guarding *c, const char *part, size_t index)
{
    hw_setting_name s;
    (void)snprintf(s.text, sizeof s.text, "guards[%zu].%s[%zu]", c->index, part, index);
    return s;
}

const hw_json *hw_guarding_value_among(const hw_guarding *c, size_t lookups, const char *text)
{
    hw_name name = hw_guard_read_name(c->guard->config, lookups, text);
    const hw_json *const sources[] = {
        [HW_NAME_IN_ARGUMENTS] = c->call->arguments,
        [HW_NAME_IN_PRINCIPAL] = c->gate->who,
        [HW_NAME_IN_LOOKUPS] = c->lookups,
        [HW_NAME_IN_RUN] = NULL,
    };
    return hw_json_get_path(sources[name.source], name.path);
}

const hw_json *hw_guarding_value(const hw_guarding *c, const char *name)
{
    return hw_guarding_value_among(c, c->guard->config->lookup_count, name);
}

bool hw_guarding_is_unread(const hw_guarding *c, const char *text)
{
    const hw_guard_config *config = c->guard->config;
    hw_name name = hw_guard_read_name(config, config->lookup_count, text);
    return name.source == HW_NAME_IN_LOOKUPS &&
           !hw_json_get(c->lookups, hw_json_key(config->lookups[name.lookup].definition));
}

hw_json *hw_guarding_mask(const hw_guarding *c, const char *name, const hw_json *value)
{
    HW_AUTO(hw_json) *named = hw_json_new_object();
    hw_json *parent = named;
    HW_AUTO_FREE char *keys = strdup(name);
    for (char *rest = keys; rest;) {
        const char *key = strsep(&rest, ".");
        parent = hw_json_add(parent, key, rest ? hw_json_new_object() : hw_json_borrow(value));
    }
    HW_AUTO(hw_json) *masked = hw_redact_for_log(c->gate->shared->redactor, named);
    const hw_json *safe = hw_json_get_path(masked, name);
    return safe ? hw_json_copy(safe) : hw_json_new_text(HW_MASK_OPENING "]");
}

void hw_guarding_show(const hw_guarding *c, hw_buf *out, const char *name, const hw_json *value)
{
    HW_AUTO(hw_json) *safe = hw_guarding_mask(c, name, value);
    const char *text = hw_json_scalar_text(safe);
    HW_AUTO_FREE char *printed = text ? NULL : hw_json_print(safe);
    text = text ?: printed ?: "";
    size_t size = hw_utf8_whole_size(text, strnlen(text, LONGEST_SHOWN));
    hw_buf_printf(out, "%.*s%s", (int)size, text, text[size] ? "..." : "");
}

void hw_guarding_object(const hw_guarding *c, hw_objection objection)
{
    const hw_guard_config *config = c->guard->config;
    HW_AUTO_FREE char *both =
        config->reason ? hw_format("%s (%s)", objection.advice, config->reason) : NULL;
    objection.advice = both ?: objection.advice;
    objection.mode = config->mode;
    hw_object(c->gate, c->call, &objection);
}
