#include "cmd/hatchway/input/editor.h"

#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/os/deadline.h"

/* Only in memory, since people type things here that belong in no file. */
#define HISTORY_SIZE 500
/* The rest of a paste follows within this time, and no typist does. */
#define PASTE_GAP_MS 10

struct cli_editor {
    EditLine *line;
    History *history;
    int cancel_fd;
    bool continues;
};

static cli_editor *editor_of(EditLine *line)
{
    void *editor = NULL;
    (void)el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *prompt(EditLine *line)
{
    return editor_of(line)->continues ? "... " : ">>> ";
}

/* In place of libedit's own signal handlers, which pass each signal on to the process group. */
static int read_character(EditLine *line, wchar_t *character)
{
    hw_deadline deadline = hw_deadline_never(editor_of(line)->cancel_fd);
    for (mbstate_t state = { 0 };;) {
        char byte = 0;
        if (hw_poll_one(STDIN_FILENO, POLLIN, deadline) < 0 || read(STDIN_FILENO, &byte, 1) != 1)
            return 0;
        size_t size = mbrtowc(character, &byte, 1, &state);
        if (size == (size_t)-1) /* shown, where libedit would drop it unseen */
            *character = 0xFFFD;
        if (size != (size_t)-2)
            return 1;
    }
}

int cli_editor_new(cli_editor **out, hw_error *err)
{
    /* Hatchway's text is UTF-8, and in the C locale libedit drops all but ASCII. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        (void)setlocale(LC_CTYPE, "");
    cli_editor *editor = calloc(1, sizeof *editor);
    if (!editor || !(editor->line = el_init("hatchway", stdin, stderr, stderr)) ||
        !(editor->history = history_init())) {
        cli_editor_free(editor);
        return hw_fail_memory(err);
    }
    HistEvent event;
    (void)history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    (void)history(editor->history, &event, H_SETUNIQUE, 1);
    (void)el_set(editor->line, EL_CLIENTDATA, editor);
    (void)el_set(editor->line, EL_PROMPT, prompt);
    (void)el_set(editor->line, EL_GETCFN, read_character);
    (void)el_set(editor->line, EL_EDITOR, "emacs");
    (void)el_set(editor->line, EL_HIST, history, editor->history);
    (void)el_set(editor->line, EL_BIND, "^I", "ed-insert", NULL);
    (void)el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    (void)el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    (void)el_source(editor->line, NULL);
    *out = editor;
    return 0;
}

void cli_editor_free(cli_editor *editor)
{
    if (editor && editor->line)
        el_end(editor->line);
    if (editor && editor->history)
        history_end(editor->history);
    free(editor);
}

static bool is_pasting(void)
{
    return hw_poll_one(STDIN_FILENO, POLLIN, hw_deadline_in(PASTE_GAP_MS, -1)) == 0;
}

int cli_editor_read(cli_editor *editor, int cancel_fd, hw_buf *text, hw_error *err)
{
    editor->cancel_fd = cancel_fd;
    editor->continues = false;
    el_resize(editor->line);
    do {
        int count = 0;
        const char *line = el_gets(editor->line, &count);
        if (!line || hw_flag_is_raised(cancel_fd)) {
            (void)fputc('\n', stderr);
            return hw_flag_is_raised(cancel_fd) ? hw_fail(err, -ECANCELED, "interrupted") : 0;
        }
        size_t size = strlen(line);
        size -= size > 0 && line[size - 1] == '\n';
        bool is_pasted = is_pasting();
        bool is_escaped = !is_pasted && size > 0 && line[size - 1] == '\\';
        hw_buf_add(text, line, size - is_escaped);
        editor->continues = is_pasted || is_escaped;
        hw_buf_add_text(text, editor->continues ? "\n" : "");
    } while (editor->continues);
    if (text->failed)
        return hw_fail_memory(err);
    if (text->size > 0)
        (void)history(editor->history, &(HistEvent){ 0 }, H_ENTER, text->data);
    return 1;
}
