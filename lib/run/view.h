/* Reading and waiting for a run, which may be another process's. Thread-safe. */
#pragma once

#include "run/run.h"

/* As hw_run_find(), for an id that a person or an embedder gave. */
int hw_run_find_named(hw_run_table *table, hw_store *store, const char *id, hw_run **out,
                      hw_error *err);

/*
 * Waits until such a change has happened since `*seen`, which starts at 0 and is moved on. Returns
 * 1 if the run has ended or this object has left it suspended, else 0, -ETIMEDOUT or -ECANCELED. Of
 * another process's run, only the end is seen.
 */
int hw_run_await(hw_run *run, hw_run_change change, uint64_t *seen, hw_deadline deadline,
                 hw_error *err);
/* 0 once it has ended. */
int hw_run_await_end(hw_run *run, hw_deadline deadline, hw_error *err);

/*
 * A suspended run is continued through another object. This replaces a reference to a run that has
 * yet to end, and that this object is not carrying out, with one to what it is now.
 */
int hw_run_follow(hw_run_table *table, hw_run **run, hw_error *err);

/* Follows it until it has ended, or perhaps until it is suspended, and then gives 0. */
int hw_run_await_result(hw_run_table *table, hw_run **run, bool takes_suspended,
                        hw_deadline deadline, hw_error *err);

/* Waits briefly for it to be accepted, and fails if it is refused. Else it will have a result. */
int hw_run_promise(hw_run *run, hw_error *err);

hw_status hw_run_status(hw_run *run);

/* A copy of its `approvals`, or NULL. `calls` gets their number so far. */
hw_json *hw_run_approvals(hw_run *run, int64_t *calls);

/*
 * Of a run that has ended or is suspended. It lasts as long as `run`. One that was refused gives
 * that failure.
 */
int hw_run_result(hw_run *run, const char **out, hw_error *err);

/* About how much of its result and its program would have to be read from disk. */
size_t hw_run_stored_size(const hw_run *run);

/* As hw_event_log_read(). Returns 1 if the run has ended, and there is nothing more. */
int hw_run_read_events(hw_run *run, size_t *offset, hw_buf *out, hw_error *err);

/* Its line in a list. `table` may be NULL, and knows better than the store of one that is in it. */
hw_json *hw_run_summarize(hw_run_table *table, const hw_stored_run *stored);
/* The same, with its calls: masked, unless it is `whole`, which adds the program and the result. */
int hw_run_show(hw_run *given, bool whole, hw_json **out, hw_error *err);

/* The files that were kept with a run that has ended, as its result lists them. */
int hw_run_list_files(hw_run *run, hw_json **files, hw_error *err);
/* Gives the first failure. `left_out`, which may be NULL, gets a `path` and a `reason` for each. */
int hw_run_copy_files(hw_run *run, const hw_json *files, hw_sink *sink, hw_json *left_out,
                      hw_error *err);

/* Calls to the tools that a client brought: out as the event "tool_call", and answered from
 * outside. */

/* Before the run is carried out. */
void hw_own_calls_relay(hw_run *run);

/* `answer` has `result`, `error` or `unknown`. -EALREADY unless that call is waiting. */
int hw_own_calls_answer(hw_run *run, const char *call_id, const hw_json *answer, hw_error *err);
