#include "agent/model/relay.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

void hw_relay_clear(hw_relay *relay)
{
    hw_buf_clear(&relay->passed);
}

static bool may_begin(const char *text, size_t size, const char *const *words)
{
    for (; words && *words; words++)
        if (**words == *text && memcmp(*words, text, MIN(strlen(*words), size)) == 0)
            return true;
    return false;
}

static void pass(hw_relay *relay, const char *text, size_t size)
{
    hw_buf_add(&relay->passed, text, size);
    if (size > 0)
        relay->request->on_text(relay->request->context, text, size);
}

void hw_relay_offer(hw_relay *relay, const hw_buf *text)
{
    if (!relay->request->on_text || relay->passed.failed || text->size <= relay->passed.size)
        return;
    const char *rest = text->data + relay->passed.size;
    size_t size = 0;
    for (size_t left = text->size - relay->passed.size; left > 0;) {
        uint32_t code_point = 0;
        size_t step = hw_utf8_decode(rest + size, left, &code_point);
        if (step == 0 || may_begin(rest + size, left, relay->secrets) ||
            may_begin(rest + size, left, relay->request->stop))
            break;
        size += step;
        left -= step;
    }
    pass(relay, rest, size);
}

void hw_relay_settle(hw_relay *relay, const char *text)
{
    if (!relay->request->on_text)
        return;
    if (relay->passed.failed ||
        strncmp(text, hw_buf_text(&relay->passed), relay->passed.size) != 0) {
        relay->request->on_text(relay->request->context, NULL, 0);
        hw_buf_clear(&relay->passed);
    }
    pass(relay, text + relay->passed.size, strlen(text) - relay->passed.size);
}
