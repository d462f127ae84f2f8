/* What an hw_settings holds: everything that was given, not yet checked. */
#pragma once

#include "base/json/json.h"

typedef struct hw_callback_tool {
    struct hw_callback_tool *next;
    char *name;
    hw_json *definition;
    hw_tool_fn *callback;
    void *user_data;
} hw_callback_tool;

struct hw_settings {
    hw_json *tree;
    char *file;              /* as the user named it, or NULL */
    char *folder;            /* absolute; NULL stands for the working folder */
    hw_callback_tool *tools; /* in the order they were added */
    hw_review_fn *reviewer;
    void *reviewer_data;
    hw_model_fn *model;
    void *model_data;
    bool pool_disabled;
    bool terminal_disabled;
};

/* NULL if no callback tool has this name. */
const hw_callback_tool *hw_settings_find_tool(const hw_settings *settings, const char *name);

/* Whether `name` may name a tool. */
int hw_tool_name_check(const char *name, hw_error *err);
