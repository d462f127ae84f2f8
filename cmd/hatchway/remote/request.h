/* From the command line to the request that starts a run on a service. */
#pragma once

#include "cmd/hatchway/target.h"

/* The members that stand for settings. Any setting that only the service may choose is refused. */
int cli_order_new(const cli_arguments *arguments, hw_json **out, hw_error *err);

/* Refuses what no service can do. Gives the path to post to, and the size of any inputs. */
int cli_order_check(cli_submission submission, const hw_json *options, const char **path,
                    uint64_t *input_bytes, hw_error *err);

/* Adds the submission, moving into the order what it needs of `options`. */
int cli_order_fill(hw_json *order, cli_submission submission, hw_json *options,
                   const hw_hooks *hooks, hw_error *err);
