/*
 * Sixteen threads on one runtime, for test_threads.py to run under ThreadSanitizer. Each has a run
 * or a session, a cancelled run and some questions, in an order of its own, and prints every result
 * as {"thread", "act", "events", "data"}.
 */
#include <hatchway.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 16
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct member {
    size_t index;
    hw_runtime *runtime;
    const char *program;
    hw_hooks hooks;
    hw_error err;
    size_t events; /* not atomic: events come one at a time, and before their operation returns */
    pthread_t thread;
} member;

static void require(int rc, const hw_error *err)
{
    if (rc == 0)
        return;
    fprintf(stderr, "crowd: %s\n", err ? err->message : "a thread failed");
    _exit(1);
}

static void report(const member *self, const char *act, char *json)
{
    printf("{\"thread\": %zu, \"act\": \"%s\", \"events\": %zu, \"data\": %s}\n", self->index, act,
           self->events, json);
    hw_free(json);
}

static void echo(hw_call *call, void *user_data)
{
    (void)user_data;
    hw_call_return(call, hw_call_arguments(call));
}

/* Cancels its own run from a library thread, while that run's other calls are under way. */
static void quit(hw_call *call, void *user_data)
{
    (void)user_data;
    hw_cancel_trigger(((member *)hw_call_run_data(call))->hooks.cancel);
    while (!hw_call_is_cancelled(call))
        usleep(1000);
}

/* The call's own arguments come before those under `earlier_calls`. */
static int has_verdict(const hw_review *request, const char *wanted)
{
    const char *first = strstr(hw_review_request(request), "\"verdict\":\"");
    return first && strncmp(first, wanted, strlen(wanted)) == 0;
}

static void review(hw_review *request, void *user_data)
{
    (void)user_data;
    while (has_verdict(request, "\"verdict\":\"never\"") && !hw_review_is_void(request))
        usleep(1000);
    hw_review_decide(request, has_verdict(request, "\"verdict\":\"yes\"")
                                  ? "{\"approved\": true}"
                                  : "{\"approved\": false}");
}

static void on_event(const char *type, const char *data, size_t size, void *user_data)
{
    (void)type, (void)data, (void)size;
    ((member *)user_data)->events++;
}

/* The program defines a function for each act. */
static char *code_for(const member *self, const char *call)
{
    char *code = NULL;
    require(asprintf(&code, "%s\n%s\n", self->program, call) < 0, NULL);
    return code;
}

static void run(member *self, const char *act, const char *call)
{
    char *code = code_for(self, call);
    char *result = NULL;
    require(hw_runtime_run(self->runtime, code, NULL, &self->hooks, &result, &self->err),
            &self->err);
    report(self, act, result);
    free(code);
}

static void work(member *self)
{
    run(self, "work", "work()");
}

static void get_cancelled(member *self)
{
    require(hw_cancel_new(&self->hooks.cancel, &self->err), &self->err);
    run(self, "cancel", "get_cancelled()");
    hw_cancel_free(self->hooks.cancel);
    self->hooks.cancel = NULL;
}

static void converse(member *self)
{
    hw_session *session = NULL;
    require(hw_session_new(self->runtime, NULL, &session, &self->err), &self->err);
    char *first = code_for(self, "(kept := work())");
    const char *steps[] = { first, "kept" };
    for (size_t i = 0; i < COUNT(steps); i++) {
        char *result = NULL;
        require(hw_session_run(session, steps[i], NULL, &self->hooks, &result, &self->err),
                &self->err);
        report(self, "step", result);
    }
    free(first);
    hw_session_free(session);
}

static void inquire(member *self)
{
    char *json = NULL;
    hw_error *err = &self->err;
    require(hw_runtime_status(self->runtime, &json, err), err);
    report(self, "status", json);
    require(hw_runtime_tools(self->runtime, &json, err), err);
    report(self, "tools", json);
    require(hw_runtime_check_call(self->runtime, "pay", "{}", NULL, &json, err), err);
    report(self, "check", json);
    require(hw_approvals_list(NULL, &json, err), err);
    report(self, "approvals", json);
}

static void *perform(void *argument)
{
    member *self = argument;
    void (*const acts[])(member *) = { self->index % 2 ? work : converse, inquire, get_cancelled };
    self->hooks = (hw_hooks){ .size = sizeof self->hooks, .on_event = on_event, .user_data = self };
    for (size_t i = 0; i < COUNT(acts); i++)
        acts[(self->index + i) % COUNT(acts)](self);
    return NULL;
}

static hw_runtime *new_runtime(const char *settings_json)
{
    hw_error err;
    hw_settings *settings = NULL;
    hw_runtime *runtime = NULL;
    require(
        hw_settings_new(&settings, &err) || hw_settings_merge(settings, settings_json, &err) ||
            hw_settings_add_tool(settings, "echo", "{\"effect\": \"read\"}", echo, NULL, &err) ||
            hw_settings_add_tool(settings, "quit", "{\"effect\": \"read\"}", quit, NULL, &err) ||
            hw_settings_add_tool(settings, "pay", "{\"effect\": \"irreversible\"}", echo, NULL,
                                 &err),
        &err);
    hw_settings_set_reviewer(settings, review, NULL);
    require(hw_runtime_new(settings, &runtime, &err), &err);
    require(hw_runtime_warm(runtime, NULL, &err), &err);
    hw_settings_free(settings);
    return runtime;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: crowd SETTINGS_JSON PROGRAM_TEXT\n");
        return 2;
    }
    hw_runtime *runtime = new_runtime(argv[1]);
    static member members[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        members[i] = (member){ .index = i, .runtime = runtime, .program = argv[2] };
        require(pthread_create(&members[i].thread, NULL, perform, &members[i]), NULL);
    }
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_join(members[i].thread, NULL), NULL);
    hw_runtime_free(runtime);
    return 0;
}
