/* Private to the journal: reading its lines, and the texts beside them. */
#pragma once

#include "base/json/json.h"
#include "journal/snapshot.h"

/* ---- Reads a snapshot's lines in order, across its files, holding one line at a time ---- */

typedef struct hw_reader {
    /* The current line, NUL-terminated, and where it stands. */
    const char *line;
    size_t size;
    bool broken; /* it has no newline, or is too long for a record */
    hw_file_name file;
    int64_t line_number;

    const hw_snapshot *snapshot;
    size_t next_file; /* among the rotated ones; the live file comes after them */
    int fd;
    int64_t offset;
    int64_t end;
    hw_buf buffer;
    size_t consumed;
    bool is_confined;
} hw_reader;

/* The snapshot's rotated files must have been listed. */
hw_reader hw_reader_of(const hw_snapshot *snapshot);
void hw_reader_clear(hw_reader *reader);
#define HW_AUTO_READER __attribute__((cleanup(hw_reader_clear)))

/*
 * Skips to where the journal ended when its last record was `seq` and its live file that long. In
 * a pruned journal it may stop short of that.
 */
int hw_reader_seek(hw_reader *reader, int64_t seq, int64_t live_bytes, hw_error *err);

/* Reads no more than those bytes of one file, which is numbered as `next_file` is. */
int hw_reader_confine(hw_reader *reader, size_t file, int64_t start, int64_t end, hw_error *err);
/* 1, 0 at the end, or a negative errno. A torn line at the very end is not given. */
int hw_reader_next(hw_reader *reader, hw_error *err);

/*
 * The text of each program or task is kept beside the chain, which holds its place and its digest.
 * So parts of it can be masked later, or all of it erased, and the chain stays as it is.
 */

#define HW_TEXTS_FILE "programs.txt"
/* Takes the place of each byte that is masked. No UTF-8 holds it. */
#define HW_TEXT_MASKED '\xFF'

typedef struct hw_text_place {
    char run_id[65];
    int64_t offset;
    int64_t bytes; /* 0 if there is no text */
} hw_text_place;

/* The member that the text of this "run_start" stands for. */
const char *hw_text_member(const hw_json *start);
/* From a record's member `text`. False if it has none. */
bool hw_text_place_read(const hw_json *record, hw_text_place *out);

/* An entry is a line with the run's id and a salt, then the text, then a newline. */
int hw_text_compose(const char *run_id, const char *text, hw_buf *entry, hw_error *err);
/* Cuts off the newline, and points to the text. */
char *hw_text_unwrap(hw_buf *entry);
/* The member `text` of a record: the entry's place and its digest. */
hw_json *hw_text_describe(const hw_text_place *place, const hw_buf *entry);

/* These two need the journal's lock. The first sets the rest of a `place` that has a `run_id`. */
int hw_text_append(const hw_journal_dir *folder, const hw_buf *entry, hw_text_place *place,
                   hw_error *err);
int hw_text_overwrite(const hw_journal_dir *folder, const hw_text_place *place, const hw_buf *entry,
                      hw_error *err);
/* Erases every text before that offset, and frees their room. It needs the lock too. */
int hw_texts_erase_before(const hw_journal_dir *folder, int64_t offset, hw_error *err);
int hw_texts_sync(const hw_journal_dir *folder, hw_error *err);

/* Leaves `entry` empty if it has been erased. */
int hw_text_load(const hw_journal_dir *folder, const hw_text_place *place, hw_buf *entry,
                 hw_error *err);
/* A JSON string, with "[redacted]" for each masked part. */
hw_json *hw_text_spell_masks(const char *text);
