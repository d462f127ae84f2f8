/*
 * `sandbox.packages`. pip takes options, paths, archives and URLs in the place of a requirement,
 * and each of those can run code on the host, so only a name and what narrows it are let through.
 */
#include <string.h>

#include "base/os/c_locale.h"
#include "config/fields.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define NAME ALPHANUMERIC "._-"
#define AFTER_NAME "[(<>=!~;"
/* Extras, versions and markers. With no '/', ':' or '@', there is no path and no URL. */
#define REQUIREMENT NAME AFTER_NAME "]),*+'\" "

static bool names_archive(const char *text)
{
    static const char *const endings[] = { ".whl", ".zip", ".tar", ".tgz", ".tbz", ".txz", ".tlz" };
    for (; (text = strchr(text, '.')); text++)
        for (size_t i = 0; i < HW_COUNT(endings); i++) {
            size_t size = strlen(endings[i]);
            if (hw_strncasecmp(text, endings[i], size) == 0 &&
                strspn(text + size, ALPHANUMERIC) == 0)
                return true;
        }
    return false;
}

static bool is_requirement(const char *text)
{
    const char *rest = text + strspn(text, NAME);
    rest += strspn(rest, " ");
    return strspn(text, ALPHANUMERIC) > 0 && (!*rest || strchr(AFTER_NAME, *rest)) &&
           !text[strspn(text, REQUIREMENT)] && !strstr(text, " -") && !names_archive(text);
}

static int read_requirement(const hw_reading *r, const hw_json *item, const char **out)
{
    if (!hw_json_text(item))
        return hw_refuse_type(r, item, "a package such as pandas or \"numpy>=2,<3\"");
    int rc = hw_word_read(r, item, out);
    if (rc < 0 || is_requirement(*out))
        return rc;
    return hw_refuse(r, item,
                     "takes one package name in each item, as in [pandas, \"numpy>=2,<3\"], and no "
                     "option, path or URL; an index or a folder of wheels goes in pip's own "
                     "configuration (PIP_INDEX_URL, PIP_FIND_LINKS)");
}

static int read_packages(const hw_reading *r, const hw_field *field, const hw_json *value,
                         void *out)
{
    (void)field;
    if (!hw_json_is(value, HW_JSON_ARRAY))
        return hw_refuse_type(r, value, "a list such as [pandas, matplotlib]");
    if (hw_json_count(value) == 0)
        return 0;
    if (hw_json_get_text(hw_json_get(r->config->tree, "sandbox"), "image", NULL))
        return hw_refuse(r, value,
                         "adds to the default image, so it cannot go with sandbox.image; install "
                         "the packages in that image, or leave sandbox.image out");
    const char **packages = hw_arena_alloc(r->arena, hw_json_count(value) + 1, sizeof *packages);
    if (!packages)
        return hw_fail_memory(r->err);
    *(const char *const **)out = packages;
    HW_JSON_EACH (item, value) {
        int rc = read_requirement(r, item, packages++);
        if (rc < 0)
            return rc;
    }
    return 0;
}

const hw_field_kind hw_kind_packages = { .read = read_packages, .lifts_text = true };
