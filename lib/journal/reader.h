/* Reads a snapshot's lines in order, across its files, holding one line at a time. */
#pragma once

#include "journal/snapshot.h"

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
} hw_reader;

/* The snapshot's rotated files must have been listed. */
hw_reader hw_reader_of(const hw_snapshot *snapshot);
void hw_reader_clear(hw_reader *reader);
#define HW_AUTO_READER __attribute__((cleanup(hw_reader_clear)))

/* Skips to where the journal ended when its last record was `seq` and its live file that long. */
int hw_reader_seek(hw_reader *reader, int64_t seq, int64_t live_bytes, hw_error *err);

/* 1, 0 at the end, or a negative errno. A torn line at the very end is not given. */
int hw_reader_next(hw_reader *reader, hw_error *err);
