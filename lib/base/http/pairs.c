#include "base/http/pairs.h"

#include <string.h>

#define BLANKS " \t\r\n"
#define HEX_DIGITS "0123456789abcdefABCDEF"

static hw_json *decode(const char *text)
{
    HW_AUTO_SECRET hw_buf bytes = { 0 };
    text += strspn(text, BLANKS);
    const char *end = text + strlen(text);
    while (end > text && strchr(BLANKS, end[-1]))
        end--;
    while (text < end) {
        bool is_escape = *text == '%' && strspn(text + 1, HEX_DIGITS) >= 2;
        hw_buf_add_char(
            &bytes,
            (char)(is_escape ? strtol((char[]){ text[1], text[2], '\0' }, NULL, 16) : *text));
        text += is_escape ? 3 : 1;
    }
    return bytes.failed ? NULL : hw_json_new_bytes(hw_buf_text(&bytes), bytes.size);
}

int hw_pairs_parse(const char *text, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *pairs = hw_json_new_object();
    HW_AUTO_SECRET hw_buf copy = { 0 };
    hw_buf_add_text(&copy, text);
    char *rest = copy.data;
    for (int number = 1; rest; number++) {
        char *value = strsep(&rest, ",");
        if (!value[strspn(value, BLANKS)])
            continue;
        HW_AUTO(hw_json) *name = decode(strsep(&value, "="));
        if (!name)
            return hw_fail_memory(err);
        if (!value || !*hw_json_text(name))
            return hw_fail(err, -EINVAL, "entry %d is not NAME=VALUE", number);
        hw_json_put(pairs, hw_json_text(name), decode(value));
    }
    if (copy.failed || !hw_json_is_whole(pairs))
        return hw_fail_memory(err);
    *out = HW_TAKE(pairs);
    return 0;
}
