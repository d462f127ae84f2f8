/* Not getopt_long(): it accepts abbreviations, which each new option would then break. */
#include "cmd/hatchway/options.h"

#include <string.h>

#include "base/text.h"
#include "cmd/hatchway/verb.h"

const cli_option cli_options[] = {
    { "--timeout", "DURATION", CLI_OPTIONS_RUN, CLI_OPTION_SETTING, "sandbox.timeout",
      "stop the program after this long: 90s, 5m" },
    { "--max-tool-calls", "N", CLI_OPTIONS_RUN, CLI_OPTION_SETTING, "max_tool_calls",
      "the most calls that the program may make" },
    { "--caller", "ID", CLI_OPTIONS_RUN, CLI_OPTION_CALLER, NULL,
      "on whose behalf it runs; tools and reviewers see it" },
    { "--context", "JSON", CLI_OPTIONS_RUN, CLI_OPTION_CONTEXT, NULL,
      "data for tools and reviewers, hidden from the program" },
    { "--config", "FILE", CLI_OPTIONS_COMMON, CLI_OPTION_CONFIG, NULL,
      "default: $HATCHWAY_CONFIG, else ./hatchway.yaml" },
    { "--set", "KEY=VALUE", CLI_OPTIONS_COMMON, CLI_OPTION_SETTING, NULL,
      "change any setting: --set sandbox.memory=2g" },
    { "--backend", "NAME", CLI_OPTIONS_COMMON, CLI_OPTION_SETTING, "sandbox.backend",
      "docker or gvisor" },
    { "--json", NULL, CLI_OPTIONS_COMMON, CLI_OPTION_JSON, NULL,
      "print one JSON document, and nothing else, on stdout" },
    { "--help", NULL, CLI_OPTIONS_HELP, CLI_OPTION_HELP, NULL, "show this help" },
    { 0 },
};

/* Known by name, so that they are not taken for misspellings. */
static const char *const unbuilt[] = { "--var",  "--input",  "--output", "--overwrite",
                                       "--plan", "--resume", "--server" };

bool cli_option_applies(const cli_option *option, const cli_verb *verb)
{
    return option->group & (verb->options | CLI_OPTIONS_HELP);
}

static int refuse(const cli_verb *verb, const char *name, hw_error *err)
{
    for (size_t i = 0; i < HW_COUNT(unbuilt); i++)
        if (strcmp(name, unbuilt[i]) == 0)
            return hw_fail(err, -EINVAL, "%s is not built yet", name);

    hw_nearest nearest = { .word = name };
    for (const cli_option *option = cli_options; option->name; option++)
        if (cli_option_applies(option, verb))
            hw_nearest_offer(&nearest, option->name);
    if (nearest.distance > CLI_TYPO_DISTANCE)
        return hw_fail(err, -EINVAL, "unknown option '%s'", name);
    return hw_fail(err, -EINVAL, "unknown option '%s'; did you mean '%s'?", name, nearest.best);
}

static int find(const cli_verb *verb, const char *word, const cli_option **out, hw_error *err)
{
    HW_AUTO_FREE char *name =
        strcmp(word, "-h") == 0 ? strdup("--help") : strndup(word, strcspn(word, "="));
    if (!name)
        return hw_fail_memory(err);
    for (const cli_option *option = cli_options; option->name; option++) {
        if (strcmp(name, option->name) != 0)
            continue;
        if (!cli_option_applies(option, verb))
            return hw_fail(err, -EINVAL, "%s does not take %s", verb->name, name);
        *out = option;
        return 0;
    }
    return refuse(verb, name, err);
}

static int store(cli_arguments *arguments, const cli_option *option, const char *value,
                 hw_error *err)
{
    if (option->id != CLI_OPTION_SETTING) {
        /* Letting the last --config win would silently drop the rules of the first. */
        if (option->value && arguments->values[option->id])
            return hw_fail(err, -EINVAL, "%s is given twice; keep one", option->name);
        arguments->values[option->id] = value;
        return 0;
    }
    cli_override *grown =
        reallocarray(arguments->overrides, arguments->override_count + 1, sizeof *grown);
    if (!grown)
        return hw_fail_memory(err);
    grown[arguments->override_count++] = (cli_override){ option, value };
    arguments->overrides = grown;
    return 0;
}

/* Returns how many words it used. */
static int take_option(cli_arguments *arguments, const cli_verb *verb, char *const *words,
                       hw_error *err)
{
    const cli_option *option = NULL;
    int rc = find(verb, words[0], &option, err);
    if (!option)
        return rc;

    const char *equals = strchr(words[0], '=');
    if (!option->value && equals)
        return hw_fail(err, -EINVAL, "%s takes no value", option->name);
    bool separate = option->value && !equals;
    const char *value = separate ? words[1] : equals ? equals + 1 : "";
    if (option->value && (!value || !*value || (separate && strncmp(value, "--", 2) == 0)))
        return hw_fail(err, -EINVAL, "%s needs a value: %s %s", option->name, option->name,
                       option->value);
    rc = store(arguments, option, value, err);
    return rc < 0 ? rc : 1 + separate;
}

static int take_operand(cli_arguments *arguments, const cli_verb *verb, const char *word,
                        hw_error *err)
{
    if (!verb->operand || arguments->operand)
        return hw_fail(err, -EINVAL, "unexpected argument '%s'", word);
    arguments->operand = word;
    return 1;
}

static int take_words(cli_arguments *arguments, const cli_verb *verb, char *const *words,
                      hw_error *err)
{
    bool options_ended = false;
    for (int used = 0; *words; words += used) {
        if (options_ended || (*words)[0] != '-' || strcmp(*words, "-") == 0) {
            used = take_operand(arguments, verb, *words, err);
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
            used = 1;
        } else {
            used = take_option(arguments, verb, words, err);
        }
        if (used < 0)
            return used;
    }
    return 0;
}

int cli_arguments_parse(cli_arguments *arguments, const cli_verb *verb, char *const *words,
                        hw_error *err)
{
    bool has_subverb = verb->subverb && *words && strcmp(*words, verb->subverb) == 0;
    int rc = take_words(arguments, verb, words + has_subverb, err);
    if (arguments->values[CLI_OPTION_HELP])
        return 0;
    if (verb->subverb && !has_subverb)
        return hw_fail(err, -EINVAL, "did you mean '%s %s'?", verb->name, verb->subverb);
    if (rc == 0 && verb->needs_operand && !arguments->operand)
        return hw_fail(err, -EINVAL, "%s needs %s", verb->name, verb->operand);
    return rc;
}

void cli_arguments_clear(cli_arguments *arguments)
{
    free(arguments->overrides);
    *arguments = (cli_arguments){ 0 };
}
