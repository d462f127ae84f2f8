/* How a run ended. */
#pragma once

#include "gate/gate.h"
#include "store/runs.h"

typedef struct hw_ending {
    hw_status status;
    hw_json *value;       /* each may be NULL */
    hw_json *value_types; /* the program's unchecked notes on it */
    hw_json *error;
    bool final; /* the value is from final_answer() */
} hw_ending;

/* Sets a status other than ok, with an error that the host describes. Keeps any traceback. */
HW_PRINTF(4, 5)
void hw_ending_set(hw_ending *ending, hw_status status, const char *type, const char *format, ...);
/* `what` is "run", "task" or "apply". */
void hw_ending_cancel(hw_ending *ending, const char *what);
/* For a program that raised; `error` is in the guest's words. */
void hw_ending_raise(hw_ending *ending, const hw_json *error);
void hw_ending_clear(hw_ending *ending);

/* A result with every member of the contract, in its order, and all of them empty. */
hw_json *hw_result_new(const char *run_id);
/* Moves the status, the value and the error into it. */
void hw_result_end(hw_json *result, hw_ending *ending);
/* Both, for a run that has nothing more to show. */
hw_json *hw_result_of_failure(const char *run_id, hw_status status, const char *type,
                              const char *message);
/* For a result, or a part of one. What programs chose in it stays text, to be passed on. */
int hw_result_parse(const char *text, hw_json **out, hw_error *err);

/* ---- How the stored copy of a result differs from the one that its caller gets ---- */

typedef struct hw_stored_result {
    char *text;       /* NULL if the caller's can be stored as it is */
    bool hides_calls; /* set it if something had to be masked in a call's event */
    bool drops_events;
} hw_stored_result;

/*
 * Leaves out the files' contents, which are stored apart. With a `redactor`, it also masks what the
 * journal would. `text` is `result` printed. Spoils `result`.
 */
void hw_stored_result_make(hw_stored_result *stored, hw_json *result, const char *text,
                           const hw_redactor *redactor, const hw_gate_memory *memory);
