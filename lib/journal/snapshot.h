/*
 * The journal's files at one moment. Take it under the folder's lock; it stays true without, since
 * whole lines never change and the live file is held open.
 */
#pragma once

#include "journal/dir.h"
#include "journal/record.h"

/*
 * The stored head says where the journal ends, so that a cut shows. It is written after each
 * record: a crash may leave it behind the journal, but never ahead.
 */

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

#define HW_LIVE_FILE "journal.jsonl"
/* A copy of the latest record of type "checkpoint", which says where a pruned journal begins. */
#define HW_CHECKPOINT_FILE "checkpoint.json"

/* A rotated file is named after its last record. */
typedef struct hw_file_name {
    char text[40];
} hw_file_name;
hw_file_name hw_rotated_name(int64_t last_seq);

typedef struct hw_snapshot {
    const hw_journal_dir *folder;
    hw_head head;
    int live_fd; /* -1 if there is none, as after a crash in mid-rotation */
    ino_t live_inode;
    int64_t whole_bytes; /* of the live file, up to its last newline */
    int64_t torn_bytes;  /* what follows that */
    int64_t *rotated;    /* their last records, ascending */
    size_t rotated_count;
} hw_snapshot;

#define HW_SNAPSHOT_INIT ((hw_snapshot){ .live_fd = -1 })

/* `access` is O_RDONLY or O_RDWR. Rotated files are listed only if the live one has no line. */
int hw_snapshot_take(hw_snapshot *snapshot, const hw_journal_dir *folder, const hw_keys *keys,
                     int access, hw_error *err);
int hw_snapshot_list_rotated(hw_snapshot *snapshot, hw_error *err);
void hw_snapshot_clear(hw_snapshot *snapshot);

/* Appends the last whole line, of a journal that has one. */
int hw_snapshot_read_last(const hw_snapshot *snapshot, hw_buf *line, hw_error *err);

/* The torn line. It needs the lock, because recovery writes over it. */
int hw_snapshot_read_torn(const hw_snapshot *snapshot, hw_buf *out, hw_error *err);

/*
 * Finds the last record, reading nothing before it. -EBADMSG if that may be forged, or if the
 * journal ends before its head. Without a MAC key in `keys`, only the latter is checked.
 */
int hw_snapshot_find_end(const hw_snapshot *snapshot, const hw_keys *keys, hw_link *out,
                         hw_error *err);
