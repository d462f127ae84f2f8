/* Checks that each text beside the chain is one that a record has the digest of, or is erased. */
#pragma once

#include "journal/fault.h"
#include "journal/texts.h"

/* Gets each entry that is proved. */
typedef int hw_text_fn(void *context, const hw_text_place *place, const hw_buf *entry,
                       hw_error *err);

/* Set the first three members; zero the rest. */
typedef struct hw_text_check {
    const hw_journal_dir *folder;
    hw_text_fn *on_text; /* optional */
    void *context;

    int64_t erased;
    hw_json *unproved; /* by run: the `seq` of its start */
} hw_text_check;

void hw_text_check_clear(hw_text_check *check);

/* For each record, in order. */
int hw_text_check_see(hw_text_check *check, const hw_json *record, hw_error *err);
/* After the last one. Sets `fault` if a text was changed. */
int hw_text_check_conclude(hw_text_check *check, hw_fault *fault, hw_error *err);
