/* JSON in tables is written with ' for ", which keeps it readable. */
#pragma once

#include "unit.h"

static inline char *unquote(const char *text)
{
    char *copy = strdup(text);
    assert_non_null(copy);
    for (char *at = strchr(copy, '\''); at; at = strchr(at, '\''))
        *at = '"';
    return copy;
}

/* NULL gives NULL. */
static inline hw_json *parse_quoted(const char *text)
{
    HW_AUTO_FREE char *json = text ? unquote(text) : NULL;
    return json ? parse_json(json) : NULL;
}
