#include "cmd/hatchway/output/events.h"

#include <string.h>

/* Code starts with a fence or a tag on a line of its own, and gets its own listing later. */
static size_t measure_words(const cli_prose *prose, bool *has_code)
{
    const char *text = hw_buf_text(&prose->text);
    size_t size = prose->shown;
    for (;;) {
        size_t blanks = strspn(text + size, " \t\r\n");
        const char *word = text + size + blanks;
        bool starts_line = size == 0 || memchr(text + size, '\n', blanks);
        *has_code = starts_line && *word && strchr("`~<", *word);
        if (!*word || *has_code)
            return size;
        size += blanks + strcspn(word, " \t\r\n");
    }
}

void cli_prose_add(cli_events *events, const hw_json *event)
{
    cli_prose *prose = &events->prose;
    if (hw_json_get(event, "restart"))
        cli_prose_forget(events);
    if (prose->has_code)
        return;
    const char *piece = hw_json_get_text(event, "text", "");
    hw_json_text_bytes(&prose->text, prose->text.size ? piece : piece + strspn(piece, " \t\r\n"));
    size_t size = measure_words(prose, &prose->has_code);
    if (size == prose->shown)
        return;
    cli_console *console = events->console;
    if (prose->shown == 0 && console->is_mid_line)
        cli_console_relay(console, &console->out, "\n", 1);
    cli_console_relay(console, &console->out, prose->text.data + prose->shown, size - prose->shown);
    prose->shown = size;
}

void cli_prose_forget(cli_events *events)
{
    if (events->prose.shown > 0)
        cli_console_relay(events->console, &events->console->out, "\n", 1);
    hw_buf_clear(&events->prose.text);
    events->prose = (cli_prose){ 0 };
}

size_t cli_prose_count_shown(const cli_prose *prose, const char *reply)
{
    size_t blanks = strspn(reply, " \t\r\n");
    bool is_start =
        prose->shown > 0 && strncmp(reply + blanks, prose->text.data, prose->shown) == 0;
    return is_start ? blanks + prose->shown : 0;
}
