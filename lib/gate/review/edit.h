/*
 * An early check of a reviewer's edit, for a process that has the queue but not the tools, so that
 * a slip does not use up the request. It only spares mistakes: the run still judges the edit.
 */
#pragma once

#include "tools/tool.h"

/* What the check needs of the tool. `arguments` are the request's, with their masks. */
hw_json *hw_edit_form_new(const hw_tool *tool, const hw_json *arguments);

/* -EINVAL if the run is sure to find that `edit` does not fit the tool's schema. */
int hw_edit_check(const hw_json *form, const hw_json *edit, hw_error *err);
