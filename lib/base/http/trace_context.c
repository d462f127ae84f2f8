#include "base/http/trace_context.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdef"
#define KEY_START "abcdefghijklmnopqrstuvwxyz0123456789"
#define LONGEST_PART 256 /* of a member of `tracestate`: its key, or its value */
#define MOST_MEMBERS 32

enum {
    SAMPLED = 1,
    RANDOM_ID = 2
};

static unsigned flags_of(const char *traceparent)
{
    return (unsigned)strtoul(traceparent + HW_TRACE_FLAGS_AT, NULL, 16);
}

/* Any other flag is reserved, and must not be passed on. */
static void set_flags(hw_trace_context *context, unsigned flags)
{
    (void)snprintf(context->traceparent + HW_TRACE_FLAGS_AT, 3, "%02x",
                   flags & (SAMPLED | RANDOM_ID));
}

static bool is_id(const char *text, size_t digits)
{
    return strspn(text, HEX_DIGITS) == digits && text[digits] == '-' && strspn(text, "0") < digits;
}

/* A later version may add fields, and is read as far as this one goes. */
static bool is_traceparent(const char *text)
{
    if (strspn(text, HEX_DIGITS) != 2 || text[2] != '-' || strncmp(text, "ff", 2) == 0 ||
        !is_id(text + HW_TRACE_ID_AT, HW_TRACE_ID_DIGITS) ||
        !is_id(text + HW_SPAN_ID_AT, HW_SPAN_ID_DIGITS) ||
        strspn(text + HW_TRACE_FLAGS_AT, HEX_DIGITS) != 2)
        return false;
    const char *rest = text + HW_TRACEPARENT_SIZE;
    return !rest[strspn(rest, BLANKS)] || (*rest == '-' && strncmp(text, "00", 2) != 0);
}

static bool is_member(const char *text, size_t size)
{
    size_t key_size = strspn(text, KEY_START "_-*/@");
    if (!strchr(KEY_START, *text) || key_size > LONGEST_PART || text[key_size] != '=' ||
        size < key_size + 2 || size > key_size + 1 + LONGEST_PART)
        return false;
    for (size_t i = key_size + 1; i < size; i++)
        if (text[i] < ' ' || text[i] > '~' || text[i] == '=')
            return false;
    return true;
}

/* Leaves out the members that there is no room for. False if the list is invalid. */
static bool copy_tracestate(const char *text, hw_trace_context *context)
{
    char *out = context->tracestate;
    size_t used = 0;
    for (int count = 1; *(text += strspn(text, BLANKS ",")); count++) {
        size_t size = strcspn(text, ",");
        while (strchr(BLANKS, text[size - 1]))
            size--;
        if (count > MOST_MEMBERS || !is_member(text, size))
            return false;
        if (used + (used > 0) + size < sizeof context->tracestate)
            used += (size_t)snprintf(out + used, sizeof context->tracestate - used, "%s%.*s",
                                     used > 0 ? "," : "", (int)size, text);
        text += size;
    }
    return true;
}

hw_trace_context hw_trace_context_parse(const char *traceparent, const char *tracestate)
{
    hw_trace_context context = { 0 };
    const char *text = traceparent ? traceparent + strspn(traceparent, BLANKS) : "";
    if (!is_traceparent(text))
        return context;
    (void)snprintf(context.traceparent, sizeof context.traceparent, "00%.*s",
                   HW_TRACEPARENT_SIZE - 2, text + 2);
    set_flags(&context, flags_of(context.traceparent));
    if (tracestate && !copy_tracestate(tracestate, &context))
        context.tracestate[0] = '\0';
    return context;
}

hw_trace_context hw_trace_context_read(const hw_json *object)
{
    return hw_trace_context_parse(hw_json_get_text(object, "traceparent", NULL),
                                  hw_json_get_text(object, "tracestate", NULL));
}

void hw_trace_context_put(const hw_trace_context *context, hw_json *object)
{
    if (!hw_trace_context_is_set(context))
        return;
    hw_json_put_text(object, "traceparent", context->traceparent);
    if (context->tracestate[0])
        hw_json_put_text(object, "tracestate", context->tracestate);
    else
        hw_json_free(hw_json_take(object, "tracestate"));
}

hw_trace_context hw_trace_context_descend(const hw_trace_context *parent)
{
    hw_trace_context context = *parent;
    unsigned char bytes[(HW_TRACE_ID_DIGITS + HW_SPAN_ID_DIGITS) / 2];
    char digits[2 * sizeof bytes + 1];
    if (hw_random(bytes, sizeof bytes, NULL) < 0)
        return context;
    hw_hex_encode(bytes, sizeof bytes, digits);
    if (hw_trace_context_is_set(parent))
        memcpy(context.traceparent + HW_SPAN_ID_AT, digits, HW_SPAN_ID_DIGITS);
    else
        (void)snprintf(context.traceparent, sizeof context.traceparent, "00-%.*s-%s-00",
                       HW_TRACE_ID_DIGITS, digits, digits + HW_TRACE_ID_DIGITS);
    return context;
}

bool hw_trace_context_is_sampled(const hw_trace_context *context)
{
    return flags_of(context->traceparent) & SAMPLED;
}

void hw_trace_context_set_sampled(hw_trace_context *context, bool is_sampled)
{
    if (hw_trace_context_is_set(context))
        set_flags(context,
                  (flags_of(context->traceparent) & RANDOM_ID) | (is_sampled ? SAMPLED : 0));
}

bool hw_trace_context_same_trace(const hw_trace_context *a, const hw_trace_context *b)
{
    return strncmp(a->traceparent, b->traceparent, HW_SPAN_ID_AT) == 0;
}
