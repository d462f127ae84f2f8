#include <string.h>

#include "base/embedded.h"
#include "cmd/manual/manual.h"

extern const hw_embedded manual_templates[];

void manual_fill(hw_buf *out, const char *template_name, manual_writer *tables)
{
    const char *text = hw_embedded_find(manual_templates, template_name)->text;
    const char *mark = strstr(text, "@TABLES@\n");
    const char *line = mark;
    while (line > text && line[-1] != '\n')
        line--;
    hw_buf_add(out, text, (size_t)(line - text));
    tables(out);
    hw_buf_add_text(out, mark + strlen("@TABLES@\n"));
}
