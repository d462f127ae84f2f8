/* From the command line to a runtime, and the shared course of the verbs that query one. */
#pragma once

#include "cmd/hatchway/output/answer.h"

HW_DEFINE_CLEANUP(hw_runtime, hw_runtime_free)

typedef enum cli_config_search {
    CLI_CONFIG_ALSO_HERE,  /* ./hatchway.yaml, if no file is named */
    CLI_CONFIG_NAMED_ONLY, /* for a verb whose working folder somebody else chooses */
} cli_config_search;

/* Finds the configuration file, and applies the options over it. */
int cli_runtime_open(const cli_arguments *arguments, hw_runtime **out, hw_error *err);
/* The same for a server, which has no terminal, and a pool unless the settings say otherwise. */
int cli_runtime_open_lasting(const cli_arguments *arguments, cli_config_search search,
                             hw_runtime **out, hw_error *err);

/* Adds --caller, --context and the options for files to `options`, and prints it for the library.
 */
int cli_runtime_options(const cli_arguments *arguments, hw_json *options, char **out,
                        hw_error *err);

typedef struct cli_query {
    int (*ask)(hw_runtime *runtime, const hw_hooks *hooks, char **json, hw_error *err);
    cli_describe_fn *describe;
    cli_judge_fn *judge;
} cli_query;

/* Opens the runtime, asks it, prints the answer on stdout, and returns the exit code. */
int cli_runtime_query(cli_console *console, const cli_arguments *arguments, const cli_query *query);
