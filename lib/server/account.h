/* The name under which a caller's runs and sessions count against the limits for each caller. */
#pragma once

#include "base/json/json.h"

/* From a run's or a session's options. To be freed; NULL if memory ran out. */
char *server_account_of(const hw_json *options);
