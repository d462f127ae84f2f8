#include "run/apply.h"

#include "gate/canceller.h"
#include "run/apply_steps.h"

#define LEASE_RETRY_MS 20

static void application_clear(hw_application *a)
{
    hw_gating_clear(&a->gating);
    hw_lease_release(&a->lease);
    hw_ending_clear(&a->ending);
    hw_plan_clear(&a->plan);
    free(a->progress);
    free(a->reviewer);
}

static int load_progress(hw_application *a, hw_error *err)
{
    int rc =
        hw_plans_load(a->runtime->store, a->plan.id, a->count, a->progress, &a->expires_ms, err);
    if (rc == -ENOENT)
        return hw_wrap(err, -EINVAL, "the plan has expired, or what became of it is lost");
    return rc < 0 ? rc : hw_application_check_expiry(a, err);
}

static int open_plan(hw_application *a, const hw_apply_request *request, hw_error *err)
{
    int rc = hw_toolbox_acquire(a->runtime->toolbox, a->control.events, a->control.cancel_fd,
                                &a->gating.tools, err);
    if (rc < 0)
        return rc;
    hw_toolset_warn(a->gating.tools, a->control.events);
    const hw_program *run = &request->run;
    rc = hw_plan_open(&a->plan, &a->gating.tools->shared, request->plan, run->caller,
                      run->any_submitter ? NULL : run->submitter, err);
    if (rc < 0)
        return rc;
    a->count = hw_json_count(a->plan.calls);
    a->progress = calloc(a->count + 1, sizeof *a->progress);
    return a->progress ? load_progress(a, err) : hw_fail_memory(err);
}

/* Waits until no other apply of this plan is alive, or at the longest until the plan expires. */
static int take_turn(hw_application *a, hw_error *err)
{
    int rc = hw_lease_take(&a->lease, a->runtime->store, a->plan.id, err);
    if (rc == -EBUSY)
        hw_events_say(a->control.events, "warning",
                      "waiting for another apply of this plan to end");
    while (rc == -EBUSY) {
        if (hw_poll(NULL, 0, hw_deadline_in(LEASE_RETRY_MS, a->control.cancel_fd)) == -ECANCELED)
            return -ECANCELED;
        rc = hw_application_check_expiry(a, err);
        if (rc == 0)
            rc = hw_lease_take(&a->lease, a->runtime->store, a->plan.id, err);
    }
    return rc < 0 ? rc : load_progress(a, err);
}

static void start_and_carry_out(hw_application *a, int wake_fd)
{
    HW_AUTO(hw_json) *facts = hw_json_new_object();
    hw_json_put_text(facts, "plan_id", a->plan.id);
    hw_error why;
    int rc = hw_json_is_whole(facts) ? hw_gating_start(&a->gating, facts, wake_fd, &why)
                                     : hw_fail_memory(&why);
    hw_canceller canceller;
    if (rc == 0)
        rc = hw_canceller_start(&canceller, a->gating.gate, a->control.cancel_fd, &why);
    if (rc < 0) {
        hw_ending_set(&a->ending, HW_STATUS_FAILED, HW_STATE_ERROR, "%s", why.message);
        return;
    }
    hw_application_carry_out(a);
    hw_canceller_stop(&canceller);
}

static void note_cancel(hw_application *a)
{
    hw_ending_cancel(&a->ending, "apply");
}

/* The plan cannot be read without the MCP servers' tools, so there are no counts to give. */
static int end_unopened(hw_application *a, const hw_program *run, hw_json **result, hw_error *err)
{
    __attribute__((cleanup(hw_gating_clear))) hw_gating gating = { 0 };
    int rc = hw_gating_init(&gating, a->runtime, run, a->control, err);
    if (rc < 0)
        return rc;
    note_cancel(a);
    *result = hw_gating_finish(&gating, &a->ending);
    return *result ? 0 : hw_fail_memory(err);
}

static hw_json *result_of(hw_application *a, size_t done_before)
{
    size_t done = hw_application_count(a, HW_PROGRESS_DONE);
    if (done < a->count && hw_flag_is_raised(a->control.cancel_fd))
        note_cancel(a);

    hw_json *result = hw_gating_finish(&a->gating, &a->ending);
    hw_application_list_unknown(a, hw_json_get(result, "unknown_calls"));
    hw_json *value = hw_json_put(result, "value", hw_json_new_object());
    hw_json_put_text(value, "plan_id", a->plan.id);
    hw_json_put_int(value, "applied", (int64_t)(done - done_before));
    hw_json_put_int(value, "already_applied", (int64_t)done_before);
    hw_json_put_int(value, "remaining", (int64_t)(a->count - done));
    return result;
}

int hw_apply(hw_runtime *runtime, const hw_apply_request *request, hw_control control,
             hw_json **result, hw_error *err)
{
    /* These two are declared first because the gating in `a` refers to them until it is cleared. */
    HW_AUTO_FD int wake_fd = -1;
    hw_program run = request->run;
    __attribute__((cleanup(application_clear))) hw_application a = {
        .runtime = runtime,
        .control = control,
        .recheck = request->recheck,
    };
    run.kind = "apply";
    run.filename = "<plan>";
    int rc = open_plan(&a, request, err);
    if (rc < 0)
        return rc == -ECANCELED ? end_unopened(&a, &run, result, err) : rc;
    run.code = a.plan.program;
    run.context = a.plan.context;
    rc = hw_flag_new(&wake_fd, err);
    if (rc == 0)
        rc = hw_gating_init(&a.gating, runtime, &run, control, err);
    if (rc == 0)
        rc = take_turn(&a, err);
    if (rc < 0 && rc != -ECANCELED)
        return rc;

    size_t done_before = hw_application_count(&a, HW_PROGRESS_DONE);
    if (rc == 0)
        start_and_carry_out(&a, wake_fd);
    *result = result_of(&a, done_before);
    return *result ? 0 : hw_fail_memory(err);
}
