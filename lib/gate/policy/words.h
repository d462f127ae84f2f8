/* Reading prose for `flow`: what a task names, and whether a text has a link. */
#pragma once

#include "base/json/json.h"
#include "schema/pattern.h"

/*
 * An object whose keys are what the task names: its whole words that are distinctive, and the
 * phrases that it quotes. "June 13" must not vouch for file 13. NULL when out of memory.
 */
hw_json *hw_task_names(const char *task);
bool hw_task_has_name(const hw_json *names, const char *value);

int hw_link_pattern_new(hw_pattern **out, hw_error *err);
/* Whether a reader's program might fetch or link anything in it, other than what the task names. */
bool hw_text_has_link(const hw_pattern *links, const char *text, const hw_json *names);
