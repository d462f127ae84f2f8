/* Only an owner that is known to be dead may lose its containers. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "backends/common/common.h"
#include "unit.h"

/* A NULL field is as in this process's own label. */
static const struct label_case {
    const char *name;
    const char *fields[5]; /* host, boot, pid namespace, pid, start time */
    hw_owner_state want;
} labels[] = {
    { "this process", { NULL }, HW_OWNER_ALIVE },
    { "a renamed host", { [0] = "other-host" }, HW_OWNER_ALIVE },
    { "a reused pid", { [4] = "-5" }, HW_OWNER_DEAD },
    { "a pid that nobody has", { [3] = "2147483647" }, HW_OWNER_DEAD },
    { "an earlier boot", { [1] = "other-boot" }, HW_OWNER_REBOOTED },
    { "another machine", { "other-host", "other-boot" }, HW_OWNER_FOREIGN },
    { "another pid namespace", { [2] = "1", [3] = "2147483647" }, HW_OWNER_FOREIGN },
    { "pid zero", { [3] = "0" }, HW_OWNER_FOREIGN },
    { "a negative pid", { [3] = "-1" }, HW_OWNER_FOREIGN },
    { "a pid out of range", { [3] = "4294967297" }, HW_OWNER_FOREIGN },
    { "a pid that is no number", { [3] = "x" }, HW_OWNER_FOREIGN },
    { "a field too many", { [4] = "1:2" }, HW_OWNER_FOREIGN },
};

static hw_owner own_label(void)
{
    hw_owner self;
    assert_int_equal(hw_owner_self(&self, NULL), 0);
    return self;
}

static void test_label(void **state)
{
    const struct label_case *c = *state;
    hw_owner self = own_label();
    hw_owner copy = self;
    char *rest = copy.text;
    HW_AUTO_BUF hw_buf label = { 0 };
    for (size_t i = 0; i < HW_COUNT(c->fields); i++) {
        const char *own = strsep(&rest, ":");
        hw_buf_printf(&label, "%s%s", i ? ":" : "", c->fields[i] ? c->fields[i] : own);
    }
    assert_int_equal(hw_owner_judge(&self, hw_buf_text(&label)), c->want);
}

static void test_malformed_label(void **state)
{
    (void)state;
    hw_owner self = own_label();
    char long_label[1000] = "";
    memset(long_label, 'x', sizeof long_label - 1);
    const char *malformed[] = { "", "a:b:c:d", long_label };
    for (size_t i = 0; i < HW_COUNT(malformed); i++)
        assert_int_equal(hw_owner_judge(&self, malformed[i]), HW_OWNER_FOREIGN);
}

/* The child's name would make a careless reader of /proc take it for a zombie. */
static void test_life_of_a_child(void **state)
{
    (void)state;
    hw_owner self = own_label();
    hw_owner child;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        alarm(30);
        if (hw_owner_self(&child, NULL) == 0 && prctl(PR_SET_NAME, "a) Z 1 (b") == 0 &&
            write(ends[1], &child, sizeof child) > 0)
            pause();
        _exit(1);
    }
    assert_true(pid > 0);
    hw_fd_close(&ends[1]);
    assert_int_equal(read(ends[0], &child, sizeof child), sizeof child);
    hw_fd_close(&ends[0]);
    assert_int_equal(hw_owner_judge(&self, child.text), HW_OWNER_ALIVE);

    siginfo_t death;
    assert_int_equal(kill(pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, (id_t)pid, &death, WEXITED | WNOWAIT), 0);
    assert_int_equal(hw_owner_judge(&self, child.text), HW_OWNER_DEAD);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_int_equal(hw_owner_judge(&self, child.text), HW_OWNER_DEAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_malformed_label),
        cmocka_unit_test(test_life_of_a_child),
    };
    return RUN_TABLE(test_label, labels) + cmocka_run_group_tests(tests, NULL, NULL);
}
