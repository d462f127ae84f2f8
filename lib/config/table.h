/* Every setting there is. A test holds docs/configuration.md to these tables. */
#pragma once

#include "config/fields.h"

/* Describes hw_config. */
extern const hw_field hw_config_fields[];
/* Describes hw_server_config. */
extern const hw_field hw_server_fields[];
extern const hw_choice hw_effect_choices[];

/* The keys of a tool that choose its kind. A NULL key ends them. */
typedef struct hw_tool_key {
    const char *key;
    hw_tool_kind kind;
    const char *noun; /* for messages */
} hw_tool_key;
extern const hw_tool_key hw_tool_keys[];
