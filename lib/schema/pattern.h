/* Regular expressions in JSON Schema's dialect, with bounded work. A pattern is thread-safe. */
#pragma once

#include "base/buf.h"
#include "base/cleanup.h"

typedef struct hw_pattern hw_pattern;

/* `source` is a JSON string's contents. `$` matches only at the very end. -EINVAL if malformed. */
int hw_pattern_compile(const char *source, hw_pattern **out, hw_error *err);
void hw_pattern_free(hw_pattern *pattern);
HW_DEFINE_CLEANUP(hw_pattern, hw_pattern_free)

typedef enum hw_match {
    HW_MATCH_NONE,
    HW_MATCH_FOUND,
    HW_MATCH_UNKNOWN, /* a limit was hit, memory ran out, or the text is not UTF-8 */
} hw_match;

/*
 * Goes through the matches in one text: start from { .pattern, .text, .size }. The text is real
 * bytes, as hw_json_text_bytes() gives them. One limit on work covers the whole search.
 */
typedef struct hw_search {
    const hw_pattern *pattern;
    const char *text;
    size_t size;
    size_t start, end; /* of the latest match, in bytes; it may be empty */
    size_t steps;      /* the work done so far */
    bool found;
} hw_search;

hw_match hw_search_next(hw_search *search);
