/* What a plan's calls add up to. */
#pragma once

#include "base/json/json.h"

/*
 * [{"tool", "count", "sums"}], from calls that have "tool" and "arguments". `sums` has the exact
 * sum of each argument that is a number in some call; or null, where any sum would leave a value
 * out.
 */
hw_json *hw_totals_of(const hw_json *calls);
