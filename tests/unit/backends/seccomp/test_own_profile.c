/* Profiles that operators write. Single quotes stand for double ones. */
#include <sys/mman.h>

#include "base/os/file.h"
#include "verdict.h"

#define DENYING(rule) "{'defaultAction': 'SCMP_ACT_ERRNO', 'syscalls': [{" rule "}]}"
#define ALLOWING(rule) "{'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [{" rule "}]}"
#define ALLOW_KILL(more) DENYING("'names': ['kill', 'openat'], 'action': 'SCMP_ACT_ALLOW'" more)
#define DENY_KILL(more) ALLOWING("'name': 'kill', 'action': 'SCMP_ACT_ERRNO'" more)
#define IS(index, value) "{'index': " #index ", 'op': 'SCMP_CMP_EQ', 'value': " #value "}"

static int compile(const char *quoted, const char *machine, hw_buf *program, hw_error *err)
{
    HW_AUTO_FREE char *text = strdup(quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    HW_AUTO(hw_json) *profile = parse_json(text);
    return hw_seccomp_compile(profile, machine, program, err);
}

/* Each judges kill(1, 2) on arm64. */
static const struct meaning {
    const char *name;
    const char *profile;
    uint32_t want;
} meanings[] = {
    { "names", ALLOW_KILL(""), ALLOWED },
    { "name", DENY_KILL(""), REFUSED(EPERM) },
    { "errnoRet", DENY_KILL(", 'errnoRet': 13"), REFUSED(EACCES) },
    { "defaultErrnoRet",
      "{'defaultAction': 'SCMP_ACT_ERRNO', 'defaultErrnoRet': 13, 'syscalls': "
      "[{'name': 'clone3', 'action': 'SCMP_ACT_ALLOW'}]}",
      REFUSED(EACCES) },
    { "newer than all it names", DENYING("'name': 'read', 'action': 'SCMP_ACT_ALLOW'"),
      REFUSED(ENOSYS) },
    { "a rule that repeats the default", DENYING("'name': 'kill', 'action': 'SCMP_ACT_ERRNO'"),
      REFUSED(EPERM) },
    { "an unknown call is passed over",
      DENYING("'names': ['future', 'kill'], 'action': 'SCMP_ACT_ALLOW'"), ALLOWED },
    { "nulls are empty", DENY_KILL(", 'args': null, 'includes': {}, 'excludes': null"),
      REFUSED(EPERM) },
    { "both arguments hold", DENY_KILL(", 'args': [" IS(0, 1) ", " IS(1, 2) "]"), REFUSED(EPERM) },
    { "one argument fails", DENY_KILL(", 'args': [" IS(0, 1) ", " IS(1, 3) "]"), ALLOWED },
    { "either value", DENY_KILL(", 'args': [" IS(0, 5) ", " IS(0, 1) "]"), REFUSED(EPERM) },
    { "all 64 bits count", DENY_KILL(", 'args': [" IS(0, 9223372036854775809) "]"), ALLOWED },
    { "includes this arch", DENY_KILL(", 'includes': {'arches': ['arm64']}"), REFUSED(EPERM) },
    { "includes another arch", DENY_KILL(", 'includes': {'arches': ['amd64']}"), ALLOWED },
    { "excludes this arch", DENY_KILL(", 'excludes': {'arches': ['arm64']}"), ALLOWED },
    { "needs a capability", ALLOW_KILL(", 'includes': {'caps': ['CAP_KILL']}"), REFUSED(ENOSYS) },
    { "excludes a capability", ALLOW_KILL(", 'excludes': {'caps': ['CAP_KILL']}"), ALLOWED },
    { "minKernel cannot allow", ALLOW_KILL(", 'includes': {'minKernel': '4.8'}"), REFUSED(ENOSYS) },
    { "minKernel can refuse", DENY_KILL(", 'excludes': {'minKernel': '4.8'}"), REFUSED(EPERM) },
};

static void test_meaning(void **state)
{
    const struct meaning *row = *state;
    HW_AUTO_BUF hw_buf program = { 0 };
    hw_error err;
    if (compile(row->profile, "aarch64", &program, &err) < 0)
        fail_msg("%s", err.message);
    assert_int_equal(verdict(&program, "aarch64", "kill", 1, 2), row->want);
}

static const struct refusal {
    const char *name;
    const char *text;
    const char *want;
} unclear_profiles[] = {
    { "not an object", "[1]", "object" },
    { "no default", "{}", "\"defaultAction\" is missing" },
    { "flags", "{'defaultAction': 'SCMP_ACT_LOG', 'flags': []}", "\"flags\" is not supported" },
    { "a listener", "{'defaultAction': 'SCMP_ACT_NOTIFY'}", "SCMP_ACT_NOTIFY" },
    { "a misspelt field", ALLOW_KILL(", 'arg': []"), "line 1: \"arg\" is not supported" },
    { "a misspelt scope", ALLOW_KILL(", 'includes': {'cap': []}"), "\"cap\" is not supported" },
    { "args as an object", ALLOW_KILL(", 'args': " IS(0, 1)), "\"args\"…list" },
    { "a name that is a number", DENYING("'names': [1]"), "string" },
    { "no name", DENYING("'action': 'SCMP_ACT_ALLOW'"), "either" },
    { "name and names", ALLOW_KILL(", 'name': 'read'"), "either" },
    { "a seventh argument", ALLOW_KILL(", 'args': [" IS(6, 1) "]"), "from 0 to 5" },
    { "a negative value", ALLOW_KILL(", 'args': [" IS(0, -1) "]"), "whole number" },
    { "a 65-bit value", ALLOW_KILL(", 'args': [" IS(0, 18446744073709551616) "]"), "whole number" },
    { "an unknown comparison", ALLOW_KILL(", 'args': [{'op': 'NEAR'}]"), "NEAR" },
    { "a huge errno", DENY_KILL(", 'errnoRet': 65536"), "from 0 to 4095" },
    { "refusing an unknown call", ALLOWING("'name': 'ptarce', 'action': 'SCMP_ACT_KILL'"),
      "cannot refuse 'ptarce'" },
};

static void test_unclear_profile(void **state)
{
    const struct refusal *row = *state;
    HW_AUTO_BUF hw_buf program = { 0 };
    hw_error err;
    assert_int_equal(compile(row->text, "x86_64", &program, &err), -EINVAL);
    assert_contains(err.message, row->want);
    assert_int_equal(program.size, 0);
}

static void test_unknown_machine(void **state)
{
    (void)state;
    HW_AUTO_BUF hw_buf program = { 0 };
    hw_error err;
    assert_int_equal(compile(ALLOW_KILL(""), "riscv64", &program, &err), -ENOTSUP);
    assert_contains(err.message, "riscv64");
}

static int load_as_file(const char *text, hw_json **out, hw_error *err)
{
    HW_AUTO_FD int fd = memfd_create("profile", MFD_CLOEXEC);
    assert_int_equal(hw_fd_write_all(fd, text, strlen(text)), 0);
    HW_AUTO_FREE char *path = hw_format("/proc/self/fd/%d", fd);
    return hw_seccomp_load(path, "docker", out, err);
}

static const struct refusal bad_files[] = {
    { "empty", "", "seccomp profile" },
    { "cut short", "{\"defaultAction\":\n", "line 2" },
    { "no default", "{\"syscalls\": []}", "defaultAction" },
    { "an empty default", "{\"defaultAction\": \"\"}", "defaultAction" },
};

static void test_bad_file(void **state)
{
    const struct refusal *row = *state;
    HW_AUTO(hw_json) *profile = NULL;
    hw_error err;
    assert_int_equal(load_as_file(row->text, &profile, &err), -EINVAL);
    assert_contains(err.message, row->want);
}

static void test_file_saved_on_windows(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *profile = NULL;
    const char *text = "\xef\xbb\xbf{\r\n\t\"defaultAction\": \"SCMP_ACT_LOG\"\r\n}";
    assert_int_equal(load_as_file(text, &profile, NULL), 0);
    assert_string_equal(hw_json_get_text(profile, "defaultAction", ""), "SCMP_ACT_LOG");
}

static void test_missing_profile(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *profile = NULL;
    hw_error err;
    assert_int_equal(hw_seccomp_load("/no/such.json", "docker", &profile, &err), -EINVAL);
    assert_contains(err.message, "/no/such.json");
    assert_int_equal(hw_seccomp_load(NULL, "podman", &profile, &err), -EINVAL);
    assert_contains(err.message, "podman");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unknown_machine),
        cmocka_unit_test(test_file_saved_on_windows),
        cmocka_unit_test(test_missing_profile),
    };
    return RUN_TABLE(test_meaning, meanings) + RUN_TABLE(test_unclear_profile, unclear_profiles) +
           RUN_TABLE(test_bad_file, bad_files) + cmocka_run_group_tests(tests, NULL, NULL);
}
