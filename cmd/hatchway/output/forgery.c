#include "cmd/hatchway/output/forgery.h"

#include "base/cleanup.h"
#include "base/os/c_locale.h"

#define WORD "hatchway"
#define WHOLE (1U << (sizeof WORD - 1))
#define MARK " (the program's words)"

static unsigned places_of(char letter)
{
    unsigned places = 0;
    for (size_t i = 0; WORD[i]; i++)
        places |= (unsigned)(WORD[i] == hw_ascii_lower(letter)) << i;
    return places;
}

/* A character beyond ASCII may be invisible, or look like any letter. */
static void see_foreign(cli_forgery_watch *w)
{
    w->seen[0] |= 1;
    for (size_t i = 0; i < HW_COUNT(w->seen); i++)
        w->seen[i] = (w->seen[i] | w->seen[i] << 1) & (2 * WHOLE - 1);
}

static void see_ascii(cli_forgery_watch *w, char c)
{
    unsigned places = places_of(c);
    w->seen[2] = ((w->seen[2] | w->seen[1]) & places) << 1;
    w->seen[1] = ((w->seen[0] | 1) & places) << 1;
    w->seen[0] = 0;
}

static void see(cli_forgery_watch *w, unsigned char c)
{
    if (c != '\n' && (w->in_escape || c == '\033')) {
        w->in_escape = c < '@' || c == '[';
    } else if (c >= 0xC0) {
        see_foreign(w);
    } else if ((c >= ' ' && c < 0x7F) || c == '\n') {
        w->in_escape = false;
        see_ascii(w, (char)c);
    }
}

void cli_forgery_mark(cli_forgery_watch *watch, hw_buf *out, const char *data, size_t size)
{
    size_t copied = 0;
    for (size_t i = 0; i < size; i++) {
        /* With fewer than two true letters, it is rather text in another script. */
        if (data[i] == ':' && (watch->seen[2] & WHOLE)) {
            hw_buf_add(out, data + copied, i - copied);
            hw_buf_add_text(out, MARK);
            copied = i;
        }
        see(watch, (unsigned char)data[i]);
    }
    hw_buf_add(out, data + copied, size - copied);
}
