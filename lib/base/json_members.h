/* Private to the JSON module. */
#pragma once

#include "base/json.h"

/* A NULL-terminated array of the object's members in key order, to free(); or NULL. */
const hw_json **hw_json_sorted_members(const hw_json *object);
