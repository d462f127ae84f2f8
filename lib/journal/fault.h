/* Naming what is wrong with a journal. */
#pragma once

#include "journal/reader.h"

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
