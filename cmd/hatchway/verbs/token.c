#include "cmd/hatchway/output/answer.h"
#include "cmd/hatchway/output/console.h"
#include "store/tokens.h"

typedef int token_fn(hw_store *store, const cli_arguments *arguments, hw_json **out, hw_error *err);

static int conduct(cli_console *console, const cli_arguments *arguments, token_fn *act,
                   cli_describe_fn *describe)
{
    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *answer = NULL;
    hw_error err;
    int rc = hw_store_new(NULL, &store, &err);
    if (rc == 0)
        rc = act(store, arguments, &answer, &err);
    HW_AUTO_FREE char *text = rc < 0 ? NULL : hw_json_print(answer);
    if (text)
        return cli_answer_print(console, arguments, text, describe, NULL);
    int exit_code = cli_console_fail(console, rc < 0 ? rc : hw_fail_memory(&err), &err);
    return rc == -ENOENT ? CLI_EXIT_ERROR : exit_code;
}

static int conduct_on_existing(cli_console *console, const cli_arguments *arguments, token_fn *act,
                               cli_describe_fn *describe)
{
    hw_error err;
    int rc = hw_state_check(NULL, &err);
    return rc < 0 ? cli_console_fail(console, rc, &err)
                  : conduct(console, arguments, act, describe);
}

static int create_token(hw_store *store, const cli_arguments *arguments, hw_json **out,
                        hw_error *err)
{
    unsigned roles = 0;
    int rc = hw_roles_parse(arguments->values[CLI_OPTION_ROLE] ?: "run", &roles, err);
    return rc < 0 ? rc : hw_token_create(store, arguments->operand, roles, out, err);
}

static void describe_created(hw_buf *out, const cli_stream *stream, const hw_json *token)
{
    hw_buf_printf(out, "%s\n", hw_json_get_text(token, "token", ""));
    if (stream->is_terminal)
        cli_add_styled(out, stream, CLI_DIM, "Copy it now: only its hash is kept.\n");
}

static int create(cli_console *console, const cli_arguments *arguments)
{
    return conduct(console, arguments, create_token, describe_created);
}

static int rotate_token(hw_store *store, const cli_arguments *arguments, hw_json **out,
                        hw_error *err)
{
    return hw_token_rotate(store, arguments->operand, out, err);
}

static int rotate(cli_console *console, const cli_arguments *arguments)
{
    return conduct_on_existing(console, arguments, rotate_token, describe_created);
}

static int list_tokens(hw_store *store, const cli_arguments *arguments, hw_json **out,
                       hw_error *err)
{
    (void)arguments;
    return hw_token_list(store, out, err);
}

static void describe_list(hw_buf *out, const cli_stream *stream, const hw_json *tokens)
{
    (void)stream;
    HW_JSON_EACH (token, tokens) {
        HW_AUTO_BUF hw_buf roles = { 0 };
        HW_JSON_EACH (role, hw_json_get(token, "roles"))
            hw_buf_printf(&roles, "%s%s", roles.size ? "," : "", hw_json_text(role));
        hw_buf_printf(out, "%-24s  %-20s  created %.10s\n", hw_json_get_text(token, "name", ""),
                      hw_buf_text(&roles), hw_json_get_text(token, "created_at", ""));
    }
    if (!hw_json_first(tokens))
        hw_buf_add_text(out, "There are no tokens. To make one:  hatchway token create NAME\n");
}

static int list(cli_console *console, const cli_arguments *arguments)
{
    return conduct_on_existing(console, arguments, list_tokens, describe_list);
}

static int revoke_token(hw_store *store, const cli_arguments *arguments, hw_json **out,
                        hw_error *err)
{
    *out = hw_json_new_object();
    hw_json_put_text(*out, "revoked", arguments->operand);
    return hw_token_revoke(store, arguments->operand, err);
}

static void describe_revoked(hw_buf *out, const cli_stream *stream, const hw_json *answer)
{
    cli_add_styled(out, stream, CLI_NOTICE, "revoked ");
    cli_add_plain(out, hw_json_get(answer, "revoked"));
    hw_buf_add_char(out, '\n');
}

static int withdraw(cli_console *console, const cli_arguments *arguments)
{
    return conduct_on_existing(console, arguments, revoke_token, describe_revoked);
}

const cli_verb cli_verb_token_create = {
    .name = "token",
    .subverb = "create",
    .operand = "NAME",
    .needs_operand = true,
    .options = CLI_OPTIONS_ROLE | CLI_OPTIONS_STATE,
    .summary = "make a bearer token for the service",
    .details = "Prints a new token, once. NAME is its caller in budgets and the journal. Roles:\n"
               "\n"
               "  run       starts runs and sessions, and sees its own\n"
               "  delegate  the same, and may name their caller and context\n"
               "  approve   decides the requests of other tokens' runs\n"
               "  admin     all of those, and sees and cancels every run",
    .main = create,
};

const cli_verb cli_verb_token_list = {
    .name = "token",
    .subverb = "list",
    .options = CLI_OPTIONS_STATE,
    .summary = "show the tokens' names and roles",
    .details = "Shows each token's name, roles and date. The tokens themselves are not kept.",
    .main = list,
};

const cli_verb cli_verb_token_rotate = {
    .name = "token",
    .subverb = "rotate",
    .operand = "NAME",
    .needs_operand = true,
    .options = CLI_OPTIONS_STATE,
    .summary = "replace a token's secret, and keep its runs",
    .details =
        "Prints a new secret, once; the old one is refused from now on. The token keeps its\n"
        "roles, runs, sessions, plans and idempotency keys. Exits with 1 if there is none.",
    .main = rotate,
};

const cli_verb cli_verb_token_revoke = {
    .name = "token",
    .subverb = "revoke",
    .operand = "NAME",
    .needs_operand = true,
    .options = CLI_OPTIONS_STATE,
    .summary = "end a token, and all that it has under way",
    .details =
        "The service refuses the token, cancels its runs, and closes its sessions and streams.\n"
        "This returns once the runs have ended. A later token of the same name inherits\n"
        "none of them. Exits with 1 if there is none.",
    .main = withdraw,
};
