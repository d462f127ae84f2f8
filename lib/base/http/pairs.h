/* Lists such as "a=1,b=x%20y", in which OpenTelemetry's variables give headers and attributes. */
#pragma once

#include "base/json/json.h"

/* An object of texts, percent-decoded. The message of -EINVAL quotes none of them. */
int hw_pairs_parse(const char *text, hw_json **out, hw_error *err);
