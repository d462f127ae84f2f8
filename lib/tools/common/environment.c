#include "tools/common/common.h"

#include <string.h>

#include "base/cleanup.h"

static const char *const inherited[] = { "PATH", "HOME",   "USER", "LOGNAME",
                                         "LANG", "LC_ALL", "TZ",   "TMPDIR" };

void hw_environment_init(hw_environment *env, const char *const *own)
{
    env->entries = calloc(1, sizeof *env->entries);
    env->failed = !env->entries;
    for (size_t i = 0; i < HW_COUNT(inherited); i++) {
        const char *value = getenv(inherited[i]);
        if (value)
            hw_environment_set(env, hw_format("%s=%s", inherited[i], value));
    }
    for (; *own; own++)
        hw_environment_set(env, strdup(*own));
}

void hw_environment_set(hw_environment *env, char *assignment)
{
    HW_AUTO_FREE char *owned = assignment;
    char **entries = owned ? reallocarray(env->entries, env->count + 2, sizeof *entries) : NULL;
    if (!entries) {
        env->failed = true;
        return;
    }
    env->entries = entries;
    size_t at = 0;
    while (at < env->count && strncmp(entries[at], owned, strcspn(owned, "=") + 1) != 0)
        at++;
    if (at < env->count)
        free(entries[at]);
    else
        entries[++env->count] = NULL;
    entries[at] = HW_TAKE(owned);
}

void hw_environment_clear(hw_environment *env)
{
    for (size_t i = 0; i < env->count; i++)
        free(env->entries[i]);
    free(env->entries);
}
