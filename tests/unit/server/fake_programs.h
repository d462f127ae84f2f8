/*
 * Stands in for sandboxes at link time, so that the server's limits can be reached without them.
 * A program is the name of a handler: it asks for approval, and ends on any decision.
 */
#pragma once

#include "run/ending.h"
#include "run/program.h"

#define MOST_RUNS 100

static atomic_int runs_started, runs_ended, decided_up_to, decisions;
/* Runs are numbered from 1, and that number is also the id of the run's approval. */
static hw_id run_ids[MOST_RUNS];

int hw_program_run(hw_runtime *runtime, const hw_run_request *request, hw_control control,
                   hw_json **result, hw_error *err)
{
    (void)runtime, (void)err;
    int number = ++runs_started;
    run_ids[number] = request->run->facts.id;
    HW_AUTO_FREE char *event =
        hw_format("{\"request_id\": \"%d\", \"handler\": \"%s\"%s}", number, request->code,
                  strcmp(request->code, "auto") == 0 ? ", \"prompt\": \"?\"" : "");
    if (strcmp(request->code, "silent") != 0)
        hw_events_post(control.events, "approval", event, strlen(event));
    while (decided_up_to < number && !hw_flag_is_raised(control.cancel_fd))
        (void)poll(NULL, 0, 1);
    *result = hw_result_new(hw_run_id(request->run));
    hw_json_put_text(*result, "status", hw_flag_is_raised(control.cancel_fd) ? "cancelled" : "ok");
    hw_json_put_text(*result, "value", request->caller);
    runs_ended++;
    return 0;
}

int hw_program_perform(hw_run *run, hw_json **result, hw_error *err)
{
    if (!run->session)
        return hw_program_run(run->runtime, &run->request, run->control, result, err);
    *result = hw_result_new(hw_run_id(run));
    hw_json_put_text(*result, "status", "ok");
    hw_json_put_int(*result, "value", ++run->session->steps);
    if (run->session->steps == 3)
        hw_session_close(run->session);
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
