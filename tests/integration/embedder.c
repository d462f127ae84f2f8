/*
 * Embeds the library as an application would, for test_library.py. It starts one run for each
 * OPTIONS_JSON, all at once on one runtime, and prints what it sees as {"kind", "run", "data"}.
 */
#include <hatchway.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct run {
    int index;
    hw_runtime *runtime;
    const char *program;
    const char *options;
    pthread_t thread;
} run;

static void report(const char *kind, const run *source, const char *json)
{
    printf("{\"kind\": \"%s\", \"run\": %d, \"data\": %s}\n", kind, source->index, json);
}

static void require(int rc, const hw_error *err)
{
    if (rc == 0)
        return;
    fprintf(stderr, "embedder: %s\n", err ? err->message : strerror(rc));
    _exit(1);
}

static void echo(hw_call *call, void *user_data)
{
    (void)user_data;
    report("echo", hw_call_run_data(call), hw_call_arguments(call));
    hw_call_return(call, hw_call_arguments(call));
}

static void whoami(hw_call *call, void *user_data)
{
    (void)user_data;
    char json[4096];
    snprintf(json, sizeof json,
             "{\"caller\": \"%s\", \"context\": %s, \"call_id\": \"%s\", \"arguments\": %s}",
             hw_call_caller(call), hw_call_context(call), hw_call_id(call),
             hw_call_arguments(call));
    hw_call_return(call, json);
}

static void fail(hw_call *call, void *message)
{
    hw_call_fail(call, message);
}

static void answer(hw_call *call, void *json)
{
    if (json)
        hw_call_return(call, json);
}

static void linger(hw_call *call, void *user_data)
{
    (void)user_data;
    while (!hw_call_is_cancelled(call))
        usleep(10 * 1000);
}

static const struct tool {
    const char *name;
    const char *definition;
    hw_tool_fn *callback;
    char *user_data;
} tools[] = {
    { "echo", "{\"effect\": \"read\"}", echo, NULL },
    { "pay", "{\"effect\": \"irreversible\"}", echo, NULL },
    { "whoami",
      "{\"bind\": {\"tenant\": \"context.tenant\"}, \"parameters\": {\"type\": \"object\","
      " \"properties\": {\"tenant\": {\"type\": \"string\"}}, \"required\": [\"tenant\"]}}",
      whoami, NULL },
    { "fail", NULL, fail, "out of stock" },
    { "garble", NULL, answer, "{\"half\": " },
    { "say_nothing", NULL, answer, NULL },
    { "linger", "{\"timeout\": 1}", linger, NULL },
};

static void review(hw_review *request, void *decision)
{
    report("review", hw_review_run_data(request), hw_review_request(request));
    if (*(const char *)decision)
        hw_review_decide(request, decision);
}

static void on_event(const char *type, const char *data, size_t size, void *user_data)
{
    if (strcmp(type, "stdout") != 0)
        return;
    for (size_t i = 0; i < size; i++) {
        char byte[4];
        snprintf(byte, sizeof byte, "%u", (unsigned char)data[i]);
        report("stdout", user_data, byte);
    }
}

static void *perform(void *argument)
{
    run *self = argument;
    hw_hooks hooks = HW_HOOKS_INIT;
    hooks.on_event = on_event;
    hooks.user_data = self;

    hw_error err = { 0 };
    char *result = NULL;
    require(hw_runtime_run(self->runtime, self->program, self->options, &hooks, &result, &err),
            &err);
    report("result", self, result);
    hw_free(result);
    return NULL;
}

static hw_runtime *new_runtime(const char *settings_json, char *decision)
{
    hw_error err = { 0 };
    hw_settings *settings = NULL;
    require(hw_settings_new(&settings, &err), &err);
    require(hw_settings_merge(settings, settings_json, &err), &err);
    for (const struct tool *t = tools; t < tools + sizeof tools / sizeof *tools; t++)
        require(
            hw_settings_add_tool(settings, t->name, t->definition, t->callback, t->user_data, &err),
            &err);
    hw_settings_set_reviewer(settings, review, decision);

    hw_runtime *runtime = NULL;
    require(hw_runtime_new(settings, &runtime, &err), &err);
    hw_settings_free(settings);
    return runtime;
}

int main(int argc, char **argv)
{
    run runs[8];
    int count = argc - 4;
    if (count < 1 || count > (int)(sizeof runs / sizeof *runs)) {
        fprintf(stderr, "usage: %s SETTINGS_JSON DECISION PROGRAM_TEXT OPTIONS_JSON...\n", argv[0]);
        return 2;
    }

    hw_runtime *runtime = new_runtime(argv[1], argv[2]);
    for (int i = 0; i < count; i++) {
        runs[i] = (run){ i, runtime, argv[3], argv[4 + i], 0 };
        require(pthread_create(&runs[i].thread, NULL, perform, &runs[i]), NULL);
    }
    for (int i = 0; i < count; i++)
        require(pthread_join(runs[i].thread, NULL), NULL);
    hw_runtime_free(runtime);
    return 0;
}
