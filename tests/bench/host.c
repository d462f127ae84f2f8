/*
 * The embedder that the benchmark measures; host.py is the other end. It reads commands of three
 * NUL-terminated words (verb, number, program), and answers each with a line of JSON.
 */
#include <hatchway.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* builds.py also runs this program with an older library. */
#pragma weak hw_settings_export_spans

#define NAP_US 100000
#define MAX_THREADS 256
#define LOAD_THREADS 4

static hw_runtime *runtime;
static hw_session *session;
static pthread_barrier_t meeting;

static void require(int rc, const hw_error *err)
{
    if (rc == 0)
        return;
    fprintf(stderr, "bench_host: %s\n", err ? err->message : strerror(rc));
    _exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* ---- Tools ---- */

static void echo(hw_call *call, void *user_data)
{
    (void)user_data;
    hw_call_return(call, hw_call_arguments(call));
}

static void nap(hw_call *call, void *user_data)
{
    usleep(NAP_US);
    echo(call, user_data);
}

/* Returns once every run has got here, and host.py has looked at this process. */
static void meet(hw_call *call, void *user_data)
{
    (void)call, (void)user_data;
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
}

/* ---- Verbs ---- */

static double timed(hw_session *in, const char *code, char **kept)
{
    hw_error err;
    char *result = NULL;
    double began = now();
    require(in ? hw_session_run(in, code, NULL, NULL, &result, &err)
               : hw_runtime_run(runtime, code, NULL, NULL, &result, &err),
            &err);
    double seconds = now() - began;
    if (!strstr(result, "\"status\":\"ok\"")) {
        snprintf(err.message, sizeof err.message, "%s", result);
        require(1, &err);
    }
    if (kept)
        *kept = result;
    else
        hw_free(result);
    return seconds;
}

static void warm(int number, const char *code)
{
    (void)number, (void)code;
    hw_error err;
    require(hw_runtime_warm(runtime, NULL, &err), &err);
    puts("null");
}

static void run(int number, const char *code)
{
    (void)number;
    char *result = NULL;
    double seconds = timed(NULL, code, &result);
    printf("{\"seconds\": %.9f, \"result\": %s}\n", seconds, result);
    hw_free(result);
}

static void detach(int number, const char *code)
{
    (void)number;
    hw_error err;
    char *result = NULL;
    require(hw_runtime_run(runtime, code, "{\"detach\": true}", NULL, &result, &err), &err);
    puts(result);
    hw_free(result);
}

static void continue_run(int number, const char *id)
{
    (void)number;
    hw_error err;
    char *result = NULL;
    require(hw_runtime_continue(runtime, id, NULL, NULL, &result, &err), &err);
    puts(result);
    hw_free(result);
}

static hw_session *the_session(void)
{
    hw_error err;
    if (!session)
        require(hw_session_new(runtime, NULL, &session, &err), &err);
    return session;
}

static void steps(int count, const char *code)
{
    for (int i = 0; i < count; i++)
        printf("%s%.9f", i ? "," : "[", timed(the_session(), code, NULL));
    puts("]");
}

static void step(int number, const char *code)
{
    (void)number;
    char *result = NULL;
    (void)timed(the_session(), code, &result);
    puts(result);
    hw_free(result);
}

typedef struct crew {
    const char *code;
    atomic_int left;
    pthread_t threads[MAX_THREADS];
    int size;
} crew;

static void *work(void *argument)
{
    crew *c = argument;
    while (c->left-- > 0)
        (void)timed(NULL, c->code, NULL);
    return NULL;
}

static void crew_start(crew *c, int size)
{
    for (; c->size < size && c->size < MAX_THREADS; c->size++)
        require(pthread_create(&c->threads[c->size], NULL, work, c), NULL);
}

static void crew_join(crew *c)
{
    for (int i = 0; i < c->size; i++)
        pthread_join(c->threads[i], NULL);
}

static void load(int count, const char *code)
{
    crew c = { .code = code, .left = count };
    double began = now();
    crew_start(&c, LOAD_THREADS);
    crew_join(&c);
    printf("%.9f\n", now() - began);
}

/* Answers twice: when all the runs have met, and, after one more byte of input, at their end. */
static void crowd(int count, const char *code)
{
    crew c = { .code = code, .left = count };
    pthread_barrier_init(&meeting, NULL, (unsigned)count + 1);
    crew_start(&c, count);
    pthread_barrier_wait(&meeting);
    puts("null");
    fflush(stdout);
    (void)getchar();
    pthread_barrier_wait(&meeting);
    crew_join(&c);
    puts("null");
}

static const struct {
    const char *name;
    void (*perform)(int number, const char *code);
} verbs[] = {
    { "warm", warm },   { "run", run },       { "steps", steps },           { "load", load },
    { "crowd", crowd }, { "detach", detach }, { "continue", continue_run }, { "step", step },
};

static void open_runtime(const char *settings_json)
{
    static const char numbered[] =
        "{\"effect\": \"read\", \"parameters\": {\"type\": \"object\","
        " \"properties\": {\"number\": {\"type\": \"integer\"}}, \"required\": [\"number\"]}}";
    static const char payment[] =
        "{\"effect\": \"write\", \"parameters\": {\"type\": \"object\", \"properties\": {"
        "\"order\": {}, \"customer\": {}, \"amount\": {}, \"to\": {}, \"note\": {}}}}";
    hw_error err;
    hw_settings *settings = NULL;
    require(hw_settings_new(&settings, &err), &err);
    if (hw_settings_export_spans)
        hw_settings_export_spans(settings, NULL, NULL);
    require(hw_settings_merge(settings, settings_json, &err) ||
                hw_settings_add_tool(settings, "echo", numbered, echo, NULL, &err) ||
                hw_settings_add_tool(settings, "nap", numbered, nap, NULL, &err) ||
                hw_settings_add_tool(settings, "pay", payment, echo, NULL, &err) ||
                hw_settings_add_tool(settings, "meet", "{\"effect\": \"read\", \"timeout\": 600}",
                                     meet, NULL, &err) ||
                hw_runtime_new(settings, &runtime, &err),
            &err);
    hw_settings_free(settings);
}

int main(int argc, char **argv)
{
    require(argc != 2, &(hw_error){ "usage: bench_host SETTINGS_JSON" });
    open_runtime(argv[1]);
    char *words[3] = { 0 };
    size_t sizes[3] = { 0 };
    for (size_t i = 0; getdelim(&words[i], &sizes[i], '\0', stdin) > 0; i = (i + 1) % 3) {
        for (size_t v = 0; i == 2 && v < sizeof verbs / sizeof *verbs; v++)
            if (strcmp(verbs[v].name, words[0]) == 0)
                verbs[v].perform((int)strtol(words[1], NULL, 10), words[2]);
        fflush(stdout);
    }
    for (size_t i = 0; i < 3; i++)
        free(words[i]);
    hw_session_free(session);
    hw_runtime_free(runtime);
    return 0;
}
