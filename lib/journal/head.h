/*
 * The stored head says where the journal ends, so that a cut shows. It is written after each
 * record: a crash may leave it behind the journal, but never ahead.
 */
#pragma once

#include "journal/dir.h"
#include "journal/record.h"

#define HW_HEAD_FILE "head.json"

typedef struct hw_boot_id {
    char text[37];
} hw_boot_id;

/* Empty if the kernel does not say. */
hw_boot_id hw_boot_id_now(void);

typedef struct hw_head {
    bool present;
    bool is_signed; /* an export's; a state folder's has a MAC */
    hw_proof proof; /* bad also for a file that is no head at all */
    hw_key_id key;  /* of that signature or MAC */
    hw_link last;
    int64_t synced_seq; /* the last record that is known to be on the disk */
    int64_t owed_bytes; /* room promised to the outcomes and run ends of all processes */
    hw_boot_id boot;
} hw_head;

int hw_head_read(const hw_journal_dir *folder, const hw_keys *keys, hw_head *out, hw_error *err);

/* Always the same size, and less than a sector: one write replaces it whole or not at all. */
int hw_head_format(const hw_head *head, const hw_keys *keys, hw_buf *out, hw_error *err);
int hw_head_format_signed(const hw_link *last, const hw_keys *keys, hw_buf *out, hw_error *err);

/* Whether a power failure explains a journal that ends early, at `seq`. */
bool hw_head_excuses(const hw_head *head, int64_t seq);
