/* The words that follow a verb. One table drives both the parser and the help. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A word further than this from every known one gets no suggestion. */
#define CLI_TYPO_DISTANCE 3

struct cli_verb;

typedef enum cli_option_group {
    CLI_OPTIONS_RUN = 1 << 0,
    CLI_OPTIONS_COMMON = 1 << 1,
    CLI_OPTIONS_HELP = 1 << 2,
} cli_option_group;

typedef enum cli_option_id {
    CLI_OPTION_SETTING, /* the only kind that may be repeated */
    CLI_OPTION_CALLER,
    CLI_OPTION_CONTEXT,
    CLI_OPTION_CONFIG,
    CLI_OPTION_JSON,
    CLI_OPTION_HELP,
    CLI_OPTION_COUNT,
} cli_option_id;

typedef struct cli_option {
    const char *name;
    const char *value; /* as the help shows it; NULL for a switch */
    cli_option_group group;
    cli_option_id id;
    const char *setting; /* the key that it stands for, unless its value names one */
    const char *help;
} cli_option;

/* A NULL name ends it. */
extern const cli_option cli_options[];

typedef struct cli_override {
    const cli_option *option;
    const char *value;
} cli_override;

/* Its strings point into argv. */
typedef struct cli_arguments {
    const char *operand;
    const char *values[CLI_OPTION_COUNT]; /* NULL if absent; "" for a switch that is on */
    cli_override *overrides;              /* in the order given */
    size_t override_count;
} cli_arguments;

bool cli_option_applies(const cli_option *option, const struct cli_verb *verb);

/* `words` ends with NULL. Start from { 0 }, and clear `arguments` even after a failure. */
int cli_arguments_parse(cli_arguments *arguments, const struct cli_verb *verb, char *const *words,
                        hw_error *err);
void cli_arguments_clear(cli_arguments *arguments);
