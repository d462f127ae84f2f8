/* Writes into the working folder, which must have a man1. */
#include <stdio.h>

#include "cmd/manual/manual.h"

static const char *const completions[] = { "hatchway.bash", "hatchway.fish", "hatchway.zsh" };

static bool save(const char *path, const hw_buf *text)
{
    FILE *file = text->failed ? NULL : fopen(path, "we");
    bool saved = file && fputs(hw_buf_text(text), file) >= 0;
    if (file && fclose(file) != 0)
        saved = false;
    if (!saved)
        perror(path);
    return saved;
}

static bool save_page(const cli_verb *verb)
{
    HW_AUTO_BUF hw_buf path = { 0 };
    hw_buf_add_text(&path, "man1/");
    manual_page_name(&path, verb);
    hw_buf_add_text(&path, ".1");
    HW_AUTO_BUF hw_buf text = { 0 };
    manual_page(&text, verb);
    return save(hw_buf_text(&path), &text);
}

int main(void)
{
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        if (!save_page(*verb))
            return 1;
    for (size_t i = 0; i < HW_COUNT(completions); i++) {
        HW_AUTO_BUF hw_buf text = { 0 };
        manual_fill(&text, completions[i], manual_completion_rows);
        if (!save(completions[i], &text))
            return 1;
    }
    HW_AUTO_BUF hw_buf overview = { 0 };
    manual_overview(&overview);
    return save("man1/hatchway.1", &overview) ? 0 : 1;
}
