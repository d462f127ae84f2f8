/* Man pages and shell completions, written at build time from the tables of verbs and options. */
#pragma once

#include "cmd/hatchway/verb.h"

typedef void manual_writer(hw_buf *out);

/* The named file of templates/, with what `tables` writes in place of its line with @TABLES@. */
void manual_fill(hw_buf *out, const char *template_name, manual_writer *tables);

void manual_completion_rows(hw_buf *out);
void manual_overview(hw_buf *out);

/* "hatchway-audit-show" */
void manual_page_name(hw_buf *out, const cli_verb *verb);
void manual_page(hw_buf *out, const cli_verb *verb);
