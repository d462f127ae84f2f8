/* What a check of the journal finds. */
#pragma once

#include "journal/reader.h"
#include "journal/record.h"

/* ---- Naming what is wrong with a journal ---- */

typedef struct hw_place {
    hw_file_name file;
    int64_t line; /* 0 for the file as a whole */
} hw_place;

typedef struct hw_fault {
    const char *kind; /* NULL while there is none */
    int64_t seq;
    hw_place place;
    char message[320];
} hw_fault;

HW_PRINTF(5, 6)
void hw_fault_set(hw_fault *fault, const char *kind, int64_t seq, const hw_place *place,
                  const char *format, ...);
/* Null without a fault. */
hw_json *hw_fault_describe(const hw_fault *fault);

/* A line, and what it proves by itself. */
typedef struct hw_line {
    hw_place place;
    hw_record record;
    const char *flaw; /* NULL unless it is malformed or fails its MAC or seal */
    bool proven;      /* by its MAC or its seal */
    bool seal_unknown;
} hw_line;

/*
 * `bad` is the reader's line, and cannot follow `good`. One line looks alike whether it was edited,
 * inserted or moved, so this reads on to tell which.
 */
int hw_fault_diagnose(hw_fault *fault, const hw_line *good, const hw_line *bad, hw_reader *reader,
                      hw_error *err);

/* ---- What a reader of a sound journal should still be told, gathered in bounded memory ---- */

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

/* Gets each text beside the chain that a record vouches for. */
typedef int hw_text_fn(void *context, const hw_text_place *place, const hw_buf *entry,
                       hw_error *err);
