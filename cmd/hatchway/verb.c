#include "cmd/hatchway/verb.h"

#include <string.h>

#include "base/text.h"

const cli_verb *const cli_verbs[] = {
    &cli_verb_run,    &cli_verb_tools,       &cli_verb_check, &cli_verb_init,
    &cli_verb_doctor, &cli_verb_image_build, &cli_verb_gc,    NULL,
};

/* Known by name, so that they are not taken for misspellings. */
static const char *const unbuilt[] = { "ask", "apply", "approvals", "audit", "serve", "mcp" };

static int refuse(const char *name, hw_error *err)
{
    for (size_t i = 0; i < HW_COUNT(unbuilt); i++)
        if (strcmp(name, unbuilt[i]) == 0)
            return hw_fail(err, -EINVAL, "'%s' is not built yet; see hatchway --help", name);
    if (name[0] == '-')
        return hw_fail(err, -EINVAL, "expected a verb before '%s'; see hatchway --help", name);
    if (strstr(name, ".py"))
        return hw_fail(err, -EINVAL, "expected a verb; did you mean: hatchway run %s", name);

    hw_nearest nearest = { .word = name };
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        hw_nearest_offer(&nearest, (*verb)->name);
    if (nearest.distance > CLI_TYPO_DISTANCE || nearest.distance >= strlen(name))
        return hw_fail(err, -EINVAL, "unknown verb '%s'; see hatchway --help", name);
    return hw_fail(err, -EINVAL, "unknown verb '%s'; did you mean '%s'?", name, nearest.best);
}

int cli_verb_find(const char *name, const cli_verb **out, hw_error *err)
{
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++) {
        if (strcmp(name, (*verb)->name) == 0) {
            *out = *verb;
            return 0;
        }
    }
    return refuse(name, err);
}
