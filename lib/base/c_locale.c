#include "base/c_locale.h"

#include <string.h>

/* For "C", newlocale() returns a static object: it cannot fail, and there is nothing to free. */
locale_t hw_c_locale_enter(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

void hw_c_locale_leave(const locale_t *before)
{
    uselocale(*before);
}

int hw_fnmatch(const char *glob, const char *name, int flags)
{
    HW_IN_C_LOCALE;
    return fnmatch(glob, name, flags);
}

int hw_strcasecmp(const char *a, const char *b)
{
    HW_IN_C_LOCALE;
    return strcasecmp(a, b);
}

int hw_strncasecmp(const char *a, const char *b, size_t size)
{
    HW_IN_C_LOCALE;
    return strncasecmp(a, b, size);
}

const char *hw_strcasestr(const char *text, const char *part)
{
    HW_IN_C_LOCALE;
    return strcasestr(text, part);
}
