/* What a reader of a sound journal should still be told, gathered in bounded memory. */
#pragma once

#include "journal/record.h"

typedef struct hw_notes hw_notes;

int hw_notes_new(hw_notes **out, hw_error *err);
void hw_notes_free(hw_notes *notes);
HW_DEFINE_CLEANUP(hw_notes, hw_notes_free)

HW_PRINTF(2, 3) void hw_notes_add(hw_notes *notes, const char *format, ...);
void hw_notes_observe(hw_notes *notes, const hw_record *record, const hw_json *json);
/* Adds what can be said only of a whole journal, which ends in record `last_seq`. */
void hw_notes_conclude(hw_notes *notes, int64_t last_seq);
/* Hands over the array of texts. */
hw_json *hw_notes_take(hw_notes *notes);
