#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/os/process.h"
#include "unit.h"

/* Reached only when a test is about to fail. */
#define PATIENCE_MS 60000
#define LARGE ((size_t)4 << 20)

static hw_deadline patiently(void)
{
    return hw_deadline_in(PATIENCE_MS, -1);
}

static int run_script(const char *script, hw_process_spec spec, hw_deadline deadline,
                      hw_process_result *result)
{
    spec.argv = (const char *const[]){ "sh", "-c", script, NULL };
    spec.output_limit = spec.output_limit ? spec.output_limit : 8;
    return hw_process_run(&spec, deadline, result, NULL);
}

static const struct ending {
    const char *name;
    const char *script;
    int exit_code, signal;
    const char *output, *errors;
    bool cut;
} endings[] = {
    { "both streams", "printf out; echo err >&2", 0, 0, "out", "err", false },
    { "an exit code", "exit 3", 3, 0, "", "", false },
    { "a signal", "kill -TERM $$", -1, SIGTERM, "", "", false },
    { "empty input ends", "cat", 0, 0, "", "", false },
    { "output at the limit", "printf 12345678", 0, 0, "12345678", "", false },
    { "output past the limit", "printf 123456789", 0, 0, "12345678", "", true },
    { "folder and environment", "printf %s \"$PWD$A$HOME\"", 0, 0, "/b", "", false },
};

static void test_ending(void **state)
{
    const struct ending *c = *state;
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    hw_process_spec spec = { .env = (const char *const[]){ "A=b", NULL }, .folder = "/" };
    assert_int_equal(run_script(c->script, spec, patiently(), &result), 0);
    assert_int_equal(result.exit_code, c->exit_code);
    assert_int_equal(result.signal, c->signal);
    assert_string_equal(hw_buf_text(&result.output), c->output);
    assert_string_equal(hw_buf_text(&result.errors), c->errors);
    assert_int_equal(result.output_cut, c->cut);
}

static const struct flood {
    const char *name;
    const char *script;
    size_t output_size;
    const char *last_error;
} floods[] = {
    { "input is echoed", "cat", LARGE, "" },
    { "input is ignored", "true", 0, "" },
    { "input is closed", "exec <&-; printf a", 1, "" },
    { "the tail of the errors is kept", "cat >&2; echo last >&2", 0, "xlast" },
};

static void test_flood(void **state)
{
    const struct flood *c = *state;
    static char input[LARGE];
    memset(input, 'x', sizeof input);
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    hw_process_spec spec = { .input = input, .input_size = LARGE, .output_limit = LARGE };
    assert_int_equal(run_script(c->script, spec, patiently(), &result), 0);
    assert_int_equal(result.exit_code, 0);
    assert_int_equal(result.output.size, c->output_size);
    assert_contains(hw_buf_text(&result.errors), c->last_error);
    assert_in_range(result.errors.size, 0, 8192);
}

static void test_a_missing_program_never_starts(void **state)
{
    (void)state;
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    hw_process_spec spec = { .argv = (const char *const[]){ "no-such-program", NULL } };
    hw_error err;
    assert_int_equal(hw_process_run(&spec, patiently(), &result, &err), -ENOENT);
    assert_false(result.started);
    assert_contains(err.message, "PATH");
}

static void test_a_cancelled_program_never_starts(void **state)
{
    (void)state;
    HW_AUTO_FD int cancel = -1;
    assert_int_equal(hw_flag_new(&cancel, NULL), 0);
    hw_flag_raise(cancel);
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    hw_deadline deadline = hw_deadline_in(PATIENCE_MS, cancel);
    assert_int_equal(run_script("true", (hw_process_spec){ 0 }, deadline, &result), -ECANCELED);
    assert_false(result.started);
}

static void test_an_endless_talker_runs_out_of_time(void **state)
{
    (void)state;
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    hw_deadline deadline = hw_deadline_in(200, -1);
    assert_int_equal(run_script("yes", (hw_process_spec){ 0 }, deadline, &result), -ETIMEDOUT);
    assert_int_equal(result.exit_code, -1);
}

static void test_our_descriptors_are_not_inherited(void **state)
{
    (void)state;
    HW_AUTO_FD int fd = fcntl(STDERR_FILENO, F_DUPFD, 50);
    HW_AUTO_FREE char *script = hw_format("test -e /proc/$$/fd/%d", fd);
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    assert_int_equal(run_script(script, (hw_process_spec){ 0 }, patiently(), &result), 0);
    assert_int_equal(result.exit_code, 1);
}

/*
 * A FIFO that a script and its child hold open: a byte says that both are running, and end of file
 * that both are gone. The script first writes more than a pipe holds, which is read only once it
 * is being watched.
 */
#define FAMILY                                                                                     \
    "head -c 2000000 /dev/zero; trap '' TERM HUP; exec 3>fifo; sleep 600 & printf x >&3; "

typedef struct witness {
    char folder[32];
    char path[48];
    int fd;
} witness;

static int witness_new(void **state)
{
    witness *w = calloc(1, sizeof *w);
    assert_non_null(w);
    (void)snprintf(w->folder, sizeof w->folder, "/tmp/hatchway-XXXXXX");
    assert_non_null(mkdtemp(w->folder));
    (void)snprintf(w->path, sizeof w->path, "%s/fifo", w->folder);
    assert_int_equal(mkfifo(w->path, 0600), 0);
    w->fd = open(w->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    *state = w;
    return w->fd < 0;
}

static int witness_free(void **state)
{
    HW_AUTO_FREE witness *w = *state;
    return close(w->fd) || unlink(w->path) || rmdir(w->folder);
}

static void expect_bytes(const witness *w, ssize_t count)
{
    char byte;
    assert_int_equal(hw_poll_one(w->fd, POLLIN, patiently()), 0);
    assert_int_equal(read(w->fd, &byte, 1), count);
}

static int run_family(const witness *w, const char *script, hw_deadline deadline)
{
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    return run_script(script, (hw_process_spec){ .folder = w->folder }, deadline, &result);
}

static void test_a_grandchild_ends_with_the_child(void **state)
{
    const witness *w = *state;
    assert_int_equal(run_family(w, FAMILY "exit", patiently()), 0);
    expect_bytes(w, 1);
    expect_bytes(w, 0);
}

static void test_cancelling_ends_the_group(void **state)
{
    const witness *w = *state;
    assert_int_equal(run_family(w, FAMILY "wait", hw_deadline_in(PATIENCE_MS, w->fd)), -ECANCELED);
    expect_bytes(w, 1);
    expect_bytes(w, 0);
}

static void test_the_group_dies_with_a_killed_parent(void **state)
{
    const witness *w = *state;
    pid_t parent = fork();
    assert_true(parent >= 0);
    if (parent == 0)
        _exit(run_family(w, FAMILY "wait", patiently()) < 0);
    expect_bytes(w, 1);
    assert_int_equal(kill(parent, SIGKILL), 0);
    assert_int_equal(waitpid(parent, NULL, 0), parent);
    expect_bytes(w, 0);
}

/* Whatever a stopped parent has yet to do, a killed one would have left undone. */
static void test_a_program_needs_nothing_more_from_its_parent(void **state)
{
    const witness *w = *state;
    static const char input[LARGE];
    static const size_t sizes[] = { 1, 200000, LARGE };
    for (size_t i = 0; i < HW_COUNT(sizes); i++) {
        HW_AUTO_FREE char *script = hw_format("kill -STOP $PPID; exec 3>fifo; "
                                              "[ $(wc -c) = %zu ] && printf x >&3",
                                              sizes[i]);
        pid_t parent = fork();
        assert_true(parent >= 0);
        if (parent == 0) {
            hw_process_spec spec = { .folder = w->folder, .input = input, .input_size = sizes[i] };
            _exit(run_script(script, spec, patiently(), &(hw_process_result){ 0 }) < 0);
        }
        HW_AUTO_FD int fd = open(w->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        char byte = 0;
        bool has_all = hw_poll_one(fd, POLLIN, patiently()) == 0 && read(fd, &byte, 1) == 1;
        assert_int_equal(kill(parent, SIGKILL), 0);
        assert_int_equal(waitpid(parent, NULL, 0), parent);
        assert_true(has_all);
        /* A writer that outlived its round would end the next one's wait. */
        assert_int_equal(hw_poll_one(fd, POLLIN, patiently()), 0);
        assert_int_equal(read(fd, &byte, 1), 0);
    }
}

#define WITNESSED(test) cmocka_unit_test_setup_teardown(test, witness_new, witness_free)

int main(void)
{
    const struct CMUnitTest others[] = {
        cmocka_unit_test(test_a_missing_program_never_starts),
        cmocka_unit_test(test_a_cancelled_program_never_starts),
        cmocka_unit_test(test_an_endless_talker_runs_out_of_time),
        cmocka_unit_test(test_our_descriptors_are_not_inherited),
        WITNESSED(test_a_grandchild_ends_with_the_child),
        WITNESSED(test_cancelling_ends_the_group),
        WITNESSED(test_the_group_dies_with_a_killed_parent),
        WITNESSED(test_a_program_needs_nothing_more_from_its_parent),
    };
    return RUN_TABLE(test_ending, endings) + RUN_TABLE(test_flood, floods) +
           cmocka_run_group_tests(others, NULL, NULL);
}
