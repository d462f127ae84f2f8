/* What the fuzz targets share. README.md says how to write one. */
#pragma once

#include <string.h>

#include "base/json/json.h"
#include "base/text.h"

/* A broken invariant is a finding, just as a crash is. */
#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

typedef struct fuzz_input {
    const char *data;
    size_t size;
} fuzz_input;

/* An input's first byte selects the parser that gets the rest. */
typedef struct fuzz_parser {
    char selector;
    void (*run)(fuzz_input input);
} fuzz_parser;

/* Each target defines it, and ends it with { 0 }. */
extern const fuzz_parser fuzz_parsers[];

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* ---- Taking an input apart. The results are the caller's to free. ---- */

/* All of it, as a string. */
char *fuzz_text(fuzz_input input);
/* These two remove its first line. */
char *fuzz_take_line(fuzz_input *input);
/* NULL unless the line is JSON. */
hw_json *fuzz_take_json(fuzz_input *input);
/* For a target's own constants. */
hw_json *fuzz_json(const char *text);

/* ---- Streams ---- */

typedef enum fuzz_cut {
    FUZZ_WHOLE,
    FUZZ_BYTES,
    FUZZ_RAGGED, /* at places that the input's own bytes choose */
} fuzz_cut;

/* Start from { input, cut }. */
typedef struct fuzz_stream {
    fuzz_input rest;
    fuzz_cut cut;
    char *piece; /* in an allocation of its own, so that a read past it, or a late one, shows */
    size_t size;
} fuzz_stream;

bool fuzz_stream_next(fuzz_stream *stream);
void fuzz_stream_clear(fuzz_stream *stream);

/* Reads the stream, and writes all that came of it into `log`. */
typedef void fuzz_reading_fn(fuzz_stream *stream, hw_buf *log);
/* The log must be the same however the input is cut. */
void fuzz_check_cuts(fuzz_input input, fuzz_reading_fn *read);

/* ---- Invariants ---- */

bool fuzz_same(const hw_buf *a, const hw_buf *b);
bool fuzz_is_utf8(const char *text);
/* The tree prints as JSON, and that reads back as the same. */
void fuzz_check_json(const hw_json *json);
/* Either success, or -EINVAL with a message. */
void fuzz_check_verdict(int rc, const hw_error *err);

/* ---- Files: the working folder is an empty scratch folder, which goes at exit ---- */

void fuzz_write_file(const char *path, fuzz_input contents);
