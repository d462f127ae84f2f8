/*
 * Continuing a run: its program runs again, and each call that it had made gets the response that
 * it got then. Calls are matched by tool and arguments, so threads may make them in any order.
 */
#pragma once

#include "gate/stages.h"

/* Sets `gate->playback`, once the gate has its records and its precedents. */
int hw_playback_start(hw_gate *gate, const hw_continuation *continuation, hw_error *err);
void hw_playback_free(struct hw_playback *playback);

/*
 * Returns true if the call has been answered before; `*response` is then NULL only if the gate has
 * closed. If it was cut short before, it gets its place and its requests back instead.
 */
bool hw_playback_recall(hw_gate *gate, hw_gate_call *call, hw_json **response);

/* With the mutex held: whether an earlier change or request may yet be made again. */
bool hw_playback_is_catching_up(const hw_gate *gate);

/* The rest only once no call is under way. They do nothing unless the gate continues a run. */

/* Puts "diverged" into a result, if a call has not been made again. */
void hw_playback_report(const hw_gate *gate, hw_json *result);
/* False, and says where, if a change or a request has not. */
bool hw_playback_check(const hw_gate *gate, hw_error *why);
/* Appends the calls that were cut short, and have not been made again. */
void hw_playback_save_unmet(const hw_gate *gate, hw_json *open);
/* What the nth of the calls that were cut short still holds; NULL past the last. */
hw_holding *hw_playback_held(const hw_gate *gate, size_t n);

/* ---- The stored forms ---- */

hw_json *hw_open_call_save(const hw_gate_call *call);
hw_json *hw_holding_save(const hw_holding *held);
int hw_holding_restore(hw_holding *held, const hw_json *saved, hw_error *err);
