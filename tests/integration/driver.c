/*
 * A long-lived embedder under remote control; harness/driver.py is the other end. It reads commands
 * of four NUL-terminated words (verb, session number, options, code), and answers each with a line
 * of JSON. SIGUSR1 cancels the command that is running.
 */
#include <hatchway.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static hw_cancel *volatile cancel;

typedef struct command {
    hw_runtime *runtime;
    hw_session **session;
    const char *options, *code;
    hw_hooks hooks;
    char *reply;
    hw_error err;
} command;

static int run(command *c)
{
    return hw_runtime_run(c->runtime, c->code, c->options, &c->hooks, &c->reply, &c->err);
}

static int check_answer(const char *answer_json, hw_error *why, void *user_data)
{
    (void)user_data;
    snprintf(why->message, sizeof why->message, "13 is unlucky");
    return strcmp(answer_json, "13") != 0;
}

static int ask(command *c)
{
    c->hooks.check_answer = check_answer;
    return hw_runtime_ask(c->runtime, c->code, c->options, &c->hooks, &c->reply, &c->err);
}

static int warm(command *c)
{
    return hw_runtime_warm(c->runtime, &c->hooks, &c->err);
}

static int status(command *c)
{
    return hw_runtime_status(c->runtime, &c->reply, &c->err);
}

static int gc(command *c)
{
    return hw_runtime_gc(c->runtime, &c->hooks, &c->reply, &c->err);
}

static int open_session(command *c)
{
    return hw_session_new(c->runtime, c->options, c->session, &c->err);
}

static int step(command *c)
{
    return hw_session_run(*c->session, c->code, c->options, &c->hooks, &c->reply, &c->err);
}

static int close_session(command *c)
{
    hw_session_free(*c->session);
    *c->session = NULL;
    return 0;
}

static const struct verb {
    const char *name;
    int (*perform)(command *c);
} verbs[] = {
    { "run", run },           { "ask", ask },   { "warm", warm },           { "status", status },
    { "open", open_session }, { "step", step }, { "close", close_session }, { "gc", gc },
};

static void on_signal(int number)
{
    (void)number;
    if (cancel)
        hw_cancel_trigger(cancel); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe */
}

/* Echoes, except for a tool named "lost". */
static void answer_own_call(hw_call *call, void *user_data)
{
    (void)user_data;
    if (strcmp(hw_call_tool(call), "lost") == 0)
        hw_call_fail_unknown(call, "the caller has gone");
    else
        hw_call_return(call, hw_call_arguments(call));
}

static void obey(const char *name, command *c)
{
    int rc = hw_cancel_new(&c->hooks.cancel, &c->err);
    cancel = c->hooks.cancel;
    c->hooks.on_call = answer_own_call;
    for (size_t i = 0; rc == 0 && i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(verbs[i].name, name) == 0)
            rc = verbs[i].perform(c);
    cancel = NULL;
    hw_cancel_free(c->hooks.cancel);
    printf("%d %s\n", -rc, rc < 0 ? c->err.message : c->reply ? c->reply : "null");
    fflush(stdout);
    hw_free(c->reply);
}

int main(int argc, char **argv)
{
    hw_error err = { "usage: driver SETTINGS_JSON" };
    hw_settings *settings = NULL;
    hw_runtime *runtime = NULL;
    if (!setlocale(LC_ALL, "")) {
        fprintf(stderr, "the environment names a locale that is not there\n");
        return 2;
    }
    int failed = argc != 2 || hw_settings_new(&settings, &err) ||
                 hw_settings_merge(settings, argv[1], &err) ||
                 hw_runtime_new(settings, &runtime, &err);
    hw_settings_free(settings);
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    signal(SIGUSR1, on_signal);

    hw_session *sessions[10] = { 0 };
    char *words[4] = { 0 };
    size_t sizes[4] = { 0 };
    for (size_t i = 0; getdelim(&words[i], &sizes[i], '\0', stdin) > 0; i = (i + 1) % 4)
        if (i == 3)
            obey(words[0], &(command){ runtime,
                                       &sessions[(words[1][0] - '0') % 10],
                                       words[2],
                                       words[3],
                                       HW_HOOKS_INIT,
                                       NULL,
                                       { "" } });

    for (size_t i = 0; i < 4; i++)
        free(words[i]);
    for (size_t i = 0; i < 10; i++)
        hw_session_free(sessions[i]);
    hw_runtime_free(runtime);
    return 0;
}
