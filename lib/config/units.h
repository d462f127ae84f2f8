/* Numbers, sizes and durations as people write them. Exact, and the same in every locale. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

#define HW_KIB INT64_C(1024)
#define HW_MIB (1024 * HW_KIB)
#define HW_GIB (1024 * HW_MIB)
#define HW_TIB (1024 * HW_GIB)

#define HW_SECOND_MS INT64_C(1000)
#define HW_MINUTE_MS (60 * HW_SECOND_MS)
#define HW_HOUR_MS (60 * HW_MINUTE_MS)
#define HW_DAY_MS (24 * HW_HOUR_MS)

/*
 * Returns the length of the YAML 1.2 number ("+1", ".5", "007", "0x1F") that starts `text`, or 0,
 * and appends its JSON spelling.
 */
size_t hw_number_scan(const char *text, hw_buf *json);

/* Each returns 0, -EINVAL if malformed, -ERANGE if negative or too large, or -ENOMEM. */

/* The number times 10^scale, which must be whole. */
int hw_fixed_parse(const char *text, int scale, int64_t *out);
/* Rounded down to a byte. Every unit is a power of 1024, as Docker reads them. */
int hw_size_parse(const char *text, int64_t *out_bytes);
/* Rounded down to a millisecond. A bare number counts seconds. */
int hw_duration_parse(const char *text, int64_t *out_ms);
