/* Every setting there is. A test holds docs/configuration.md to these tables. */
#pragma once

#include "config/fields.h"

/* Describes hw_config. */
extern const hw_field hw_config_fields[];
/* Describes hw_server_config. */
extern const hw_field hw_server_fields[];
extern const hw_choice hw_effect_choices[];
