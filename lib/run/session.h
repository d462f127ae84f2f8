/* Steps that share one sandbox and one budget. */
#pragma once

#include "run/program.h"

typedef struct hw_sessions hw_sessions;

/* A runtime's sessions: counts them, and ends the idle ones. Takes no thread until the first. */
int hw_sessions_new(hw_sessions **out, hw_error *err);
/* Every session must have been freed. */
void hw_sessions_free(hw_sessions *sessions);
int64_t hw_sessions_count(hw_sessions *sessions);

/* Takes `options`, which hold for every step. The sandbox starts in the background. */
int hw_session_open(hw_runtime *runtime, hw_json *options, hw_session **out, hw_error *err);
hw_runtime *hw_session_runtime(const hw_session *session);
const hw_json *hw_session_options(const hw_session *session);

/* As hw_program_run(), in the session's sandbox. Unless `request` has a `memory`, the session's is
 * used. */
int hw_session_step(hw_session *session, const hw_program *request, hw_control control,
                    hw_json **result, hw_error *err);

HW_DEFINE_CLEANUP(hw_session, hw_session_free)
