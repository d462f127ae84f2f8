/*
 * The locale is the embedder's. In it 'I' need not be the capital of 'i', [A-Z] may hold small
 * letters, and a character's second byte may be a '*'. No rule may depend on that.
 */
#pragma once

#include <fnmatch.h>
#include <locale.h>
#include <stddef.h>

locale_t hw_c_locale_enter(void);
void hw_c_locale_leave(const locale_t *before);

/* Puts this thread in the C locale until the end of the enclosing block. */
#define HW_IN_C_LOCALE                                                                             \
    __attribute__((cleanup(hw_c_locale_leave), unused)) locale_t hw_locale_before =                \
        hw_c_locale_enter()

static inline char hw_ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* As their namesakes in the C locale. */
int hw_fnmatch(const char *glob, const char *name, int flags);
int hw_strcasecmp(const char *a, const char *b);
int hw_strncasecmp(const char *a, const char *b, size_t size);
const char *hw_strcasestr(const char *text, const char *part);
