/* Variables, inputs and outputs, for each verb that runs a program. */
#pragma once

#include "cmd/hatchway/options.h"
#include "cmd/hatchway/output/console.h"

/* Adds --var, --input, --output and --overwrite to a run's options. */
int cli_files_put(const cli_arguments *arguments, hw_json *options, hw_error *err);

/* Names the result's files, and those that were left out. */
void cli_files_report(cli_console *console, const hw_json *result);
