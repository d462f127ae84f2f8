/* Masks known secrets, and nothing else, in text that must otherwise stay exact. */
#include "redact/redactor.h"

void hw_secret_replace(hw_buf *text, const char *secret)
{
    HW_AUTO_BUF hw_buf masked = { .failed = text->failed };
    const char *rest = hw_buf_text(text);
    size_t size = 0;
    for (const char *found; (found = hw_spelling_find(rest, secret, &size)); rest = found + size) {
        hw_buf_add(&masked, rest, (size_t)(found - rest));
        hw_buf_add_text(&masked, HW_MASK);
    }
    if (size == 0 && masked.size == 0)
        return;
    hw_buf_add(&masked, rest, text->size - (size_t)(rest - text->data));
    hw_buf old = *text;
    *text = masked;
    masked = old;
}

/* The secrets are in order of size, so one that holds another goes first. */
void hw_redact_secrets(const hw_redactor *redactor, hw_buf *text)
{
    for (const hw_secret *secret = redactor->secrets;
         secret && secret < redactor->secrets + redactor->secret_count; secret++)
        for (char *const *form = secret->forms; secret->is_certain && *form; form++)
            hw_secret_replace(text, *form);
}
