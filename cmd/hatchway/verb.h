/* The verbs. Each is defined by its own file under verbs/, and listed in verb.c. */
#pragma once

#include "cmd/hatchway/console.h"
#include "cmd/hatchway/exit.h"
#include "cmd/hatchway/options.h"

typedef struct cli_verb {
    const char *name;
    const char *subverb; /* the second word, if it has one */
    const char *operand; /* as the help shows it; NULL if it takes none */
    bool needs_operand;
    unsigned options; /* a set of cli_option_group */
    const char *summary;
    const char *details;
    /* Returns the exit code. */
    int (*main)(cli_console *console, const cli_arguments *arguments);
} cli_verb;

extern const cli_verb cli_verb_run, cli_verb_tools, cli_verb_check, cli_verb_init, cli_verb_doctor,
    cli_verb_image_build, cli_verb_gc;

/* In the order of the help. NULL ends it. */
extern const cli_verb *const cli_verbs[];

int cli_verb_find(const char *name, const cli_verb **out, hw_error *err);
