/* Help text, composed from the tables of verbs and options. */
#pragma once

#include "cmd/hatchway/verb.h"

void cli_help_overview(hw_buf *out);
/* The verbs whose first word is `name`. */
void cli_help_family(hw_buf *out, const char *name);
void cli_help_verb(hw_buf *out, const cli_verb *verb);
/* One line, without its break. */
void cli_help_usage(hw_buf *out, const cli_verb *verb);
