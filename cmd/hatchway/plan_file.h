/* The file that `run --plan` writes and `apply` reads. */
#pragma once

#include "cmd/hatchway/options.h"
#include "cmd/hatchway/output/console.h"

/*
 * Adds --plan and --resume to a run's options. -EINVAL if the file could not be written, so that no
 * reads are spent on a plan that cannot be kept.
 */
int cli_plan_or_resume(const cli_arguments *arguments, hw_json *options, hw_error *err);
/* Writes the file atomically, with mode 0600, and says how to apply it. */
int cli_plan_file_save(cli_console *console, const cli_arguments *arguments, const hw_json *plan,
                       hw_error *err);
/* Says that the run left no plan. */
void cli_plan_file_warn_unwritten(cli_console *console, const cli_arguments *arguments);

/* Yields UTF-8, however an editor or shell saved it. Any fault of the file is -EINVAL. */
int cli_plan_file_read(const char *path, hw_buf *plan, hw_error *err);
