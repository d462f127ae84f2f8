/*
 * Stands in for the library at link time, so that the server's limits can be reached without
 * sandboxes. A program is the name of a handler: it asks for approval, and ends on any decision.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "base/json/json.h"
#include "base/os/deadline.h"

struct hw_cancel {
    atomic_bool triggered;
};

struct hw_session {
    int steps;
};

static atomic_int runs_started, runs_ended, decided_up_to, decisions;

int hw_cancel_new(hw_cancel **out, hw_error *err)
{
    *out = calloc(1, sizeof **out);
    return *out ? 0 : hw_fail_memory(err);
}

void hw_cancel_trigger(hw_cancel *cancel)
{
    cancel->triggered = true;
}

void hw_cancel_free(hw_cancel *cancel)
{
    free(cancel);
}

void hw_free(void *text)
{
    free(text);
}

static void post(const hw_hooks *hooks, const char *type, char *text)
{
    hooks->on_event(type, text, strlen(text), hooks->user_data);
    free(text);
}

/* Runs are numbered from 1, and that number is also the id of the run's approval. */
int hw_runtime_run(hw_runtime *runtime, const char *code, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    (void)runtime, (void)err;
    int number = ++runs_started;
    post(hooks, "start", hw_format("{\"run_id\": \"%d\"}", number));
    if (strcmp(code, "silent") != 0)
        post(hooks, "approval",
             hw_format("{\"request_id\": \"%d\", \"handler\": \"%s\"%s}", number, code,
                       strcmp(code, "auto") == 0 ? ", \"prompt\": \"?\"" : ""));
    while (decided_up_to < number && !hooks->cancel->triggered)
        (void)poll(NULL, 0, 1);
    *result_json = hw_format("{\"status\": \"%s\", \"value\": %s}",
                             hooks->cancel->triggered ? "cancelled" : "ok", options_json);
    runs_ended++;
    return 0;
}

int hw_approvals_decide(const char *state_dir, const char *request_id, const char *decision_json,
                        hw_error *err)
{
    (void)state_dir, (void)decision_json, (void)err;
    decisions++;
    decided_up_to = (int)strtol(request_id, NULL, 10);
    return 0;
}

int hw_runtime_connect(hw_runtime *runtime, const hw_hooks *hooks, hw_error *err)
{
    (void)runtime, (void)hooks, (void)err;
    return 0;
}

int hw_runtime_tools(hw_runtime *runtime, char **tools_json, hw_error *err)
{
    (void)runtime;
    *tools_json = strdup("[]");
    return *tools_json ? 0 : hw_fail_memory(err);
}

int hw_session_new(hw_runtime *runtime, const char *options_json, hw_session **out, hw_error *err)
{
    (void)runtime, (void)options_json;
    *out = calloc(1, sizeof **out);
    return *out ? 0 : hw_fail_memory(err);
}

void hw_session_free(hw_session *session)
{
    free(session);
}

int hw_session_has_expired(hw_session *session)
{
    return session->steps >= 3;
}

int hw_session_run(hw_session *session, const char *code, const char *options_json,
                   const hw_hooks *hooks, char **result_json, hw_error *err)
{
    (void)code, (void)options_json, (void)hooks;
    *result_json = hw_format("{\"status\": \"ok\", \"value\": %d}", ++session->steps);
    return *result_json ? 0 : hw_fail_memory(err);
}
