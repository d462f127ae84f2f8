/*
 * Reads a file with its compressed parts expanded in place: an xz file's contents, a PDF's streams
 * and a Parquet file's pages. Any other file passes unchanged.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct hw_unpacker hw_unpacker;

/* As read(2). A failure counts as the file's end. */
typedef ssize_t hw_unpacker_source(void *context, void *data, size_t room);

/* Reads the file's start. NULL when out of memory. */
hw_unpacker *hw_unpacker_new(hw_unpacker_source *source, void *context);
void hw_unpacker_free(hw_unpacker *unpacker);

/* Whether the file is of one of those kinds. Ask before the first read. */
bool hw_unpacker_expands(const hw_unpacker *unpacker);

/* How much it wrote, which is 0 only at the end; or -ENOMEM. */
ssize_t hw_unpacker_read(hw_unpacker *unpacker, void *out, size_t room);
