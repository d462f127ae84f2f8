/*
 * A program's time. The clock stands still while a call waits for a reviewer, except that what the
 * program computes meanwhile, in other threads or processes, counts.
 */
#pragma once

#include "backends/backend.h"
#include "gate/gate.h"

/* Only the step's own thread uses it. */
typedef struct hw_program_clock {
    hw_gate *gate;
    hw_container *container;
    int64_t millicpus;
    int64_t timeout_ns;
    int64_t started_ns; /* less any wait before that */
    int64_t waited_before_ns;

    int64_t next_look_ns; /* at its processor time; the first is once it has waited for a while */
    int64_t base_at_ns;   /* when the next three were taken; 0 before */
    int64_t base_cpu_ns, base_used_ns, base_waited_ns;
    bool is_used_up;
} hw_program_clock;

hw_program_clock hw_program_clock_start(hw_gate *gate, hw_container *container,
                                        const hw_sandbox_config *config, int64_t timeout_ms);

/* When its time is up, as far as is known now; INT64_MAX while the clock stands still. */
int64_t hw_program_clock_end_ns(const hw_program_clock *clock);

/* Asks the engine, if that is due. Returns when it is due next, or INT64_MAX. */
int64_t hw_program_clock_update(hw_program_clock *clock, int cancel_fd);
