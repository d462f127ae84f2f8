#include "backends/kubernetes/manifest.h"
#include "flow.h"

#define STATE(state) "{status: {containerStatuses: [{name: sandbox, state: " state "}]}}"
#define CONDITION(members) "{status: {conditions: [{" members "}]}}"

typedef struct row {
    const char *name, *pod;
    int rc;
    const char *words;
} row;

static const row starts[] = {
    { "running", STATE("{running: {}}"), 0, "" },
    { "new", "{}", -EINPROGRESS, "no scheduler" },
    { "placed", "{spec: {nodeName: n1}}", -EINPROGRESS, "the node n1" },
    { "only a sidecar runs", "{status: {containerStatuses: [{name: x, state: {running: {}}}]}}",
      -EINPROGRESS, "" },
    { "unschedulable", CONDITION("type: PodScheduled, status: 'False', message: 0/3 nodes"),
      -EINPROGRESS, "0/3 nodes" },
    { "failed pull", STATE("{waiting: {reason: ErrImagePull, message: denied}}"), -EIO,
      "cannot pull the image: denied; check sandbox.image" },
    { "throttled pull", STATE("{waiting: {reason: ErrImagePull, message: pull QPS exceeded}}"),
      -EINPROGRESS, "" },
    { "bad name", STATE("{waiting: {reason: InvalidImageName}}"), -EIO, "correct sandbox.image" },
    { "no python", STATE("{terminated: {message: 'exec: python3: executable file not found'}}"),
      -ENOEXEC, "no python3" },
    { "a traceback", STATE("{terminated: {message: \"Traceback\\nNo module _ctypes\\n\"}}"), -EIO,
      "started: No module _ctypes; check" },
    { "too little memory", STATE("{terminated: {reason: OOMKilled}}"), -ENOMEM, "sandbox.memory" },
    { "refused by the kubelet", "{status: {phase: Failed, reason: OutOfcpu, message: full}}", -EIO,
      "(OutOfcpu): full" },
    { "gone", NULL, -EIO, "deleted" },
};

static const row ends[] = {
    { "no news yet", STATE("{running: {}}"), -EINPROGRESS, "" },
    { "followed its session", STATE("{terminated: {exitCode: 0}}"), -EPIPE, "" },
    { "memory", STATE("{terminated: {reason: OOMKilled, exitCode: 137}}"), -ENOMEM, "" },
    { "killed", STATE("{terminated: {exitCode: 137, message: FORGED}}"), -EIO, "exit code 137" },
    { "pressure", "{status: {phase: Failed, reason: Evicted, message: low on memory}}", -EIO,
      "evicted…low on memory" },
    { "preempted", CONDITION("type: DisruptionTarget, status: 'True', reason: Preemption"), -EIO,
      "evicted (Preemption)" },
    { "reprieved", CONDITION("type: DisruptionTarget, status: 'False'"), -EINPROGRESS, "" },
    { "too old", "{status: {phase: Failed, reason: DeadlineExceeded}}", -EIO, "DeadlineExceeded" },
    { "going", "{metadata: {deletionTimestamp: now}}", -EIO, "deleted" },
};

static const row sessions[] = {
    { "silence", "", -EIO, "connection" },
    { "an exit", "{\"status\": \"Failure\", \"reason\": \"NonZeroExitCode\"}", -EIO, "was killed" },
    { "the node's link", "{\"status\": \"Failure\", \"message\": \"EOF\"}", -EIO, "lost: EOF" },
};

static void check(const row *c, int (*judge)(const hw_json *, hw_error *))
{
    HW_AUTO(hw_json) *pod = c->pod ? parse_yaml(c->pod) : NULL;
    hw_error why = { "" };
    assert_int_equal(judge(pod, &why), c->rc);
    assert_contains(why.message, c->words);
    assert_null(strstr(why.message, "FORGED"));
}

static void test_start(void **state)
{
    check(*state, hw_pod_judge_start);
}

static void test_end(void **state)
{
    check(*state, hw_pod_judge_end);
}

static void test_session(void **state)
{
    const row *c = *state;
    HW_AUTO_BUF hw_buf status = { 0 };
    hw_error why;
    hw_buf_add_text(&status, c->pod);
    assert_int_equal(hw_exec_explain_end(&status, &why), c->rc);
    assert_contains(why.message, c->words);
}

int main(void)
{
    return RUN_TABLE(test_start, starts) | RUN_TABLE(test_end, ends) |
           RUN_TABLE(test_session, sessions);
}
