/* The runs in service.db: those under way, and those that have ended and not yet expired. */
#pragma once

#include "lib/server/http/tokens.h"
#include "lib/server/http/uptime.h"

typedef struct http_run_start {
    const char *id, *kind, *caller, *submitter, *program;
    const char *session_id;        /* or NULL */
    const char *key, *fingerprint; /* or NULL. With a key, the row is synced to disk */
} http_run_start;

typedef struct http_run_end {
    const char *id;
    const hw_json *result;
    const char *result_text;
    const hw_json *files; /* path: base64 */
    const char *redacted_calls, *events;
    size_t events_size;
} http_run_end;

int http_history_start(http_db *db, const http_run_start *run, hw_error *err);
int http_history_finish(http_db *db, http_uptime uptime, const http_run_end *run, hw_error *err);
/* For a run that never began: its key can be used again. */
int http_history_forget(http_db *db, const char *id, hw_error *err);
/* From now on, reviewers may see it. */
int http_history_mark_reviewed(http_db *db, const char *id, hw_error *err);

/* Rows with `id`: of that submitter, or with NULL of any. */
int http_history_list_unfinished(http_db *db, const char *submitter, hw_json **rows, hw_error *err);
/* Ends that run, or with NULL every one, if it is unfinished. Returns how many, or a negative
 * errno. */
int http_history_interrupt(http_db *db, http_uptime uptime, const char *id, hw_error *err);

/*
 * These give rows with the columns of schema/1_runs.sql. Up to `preview` for the first two, which
 * also have `full`: 1 if `who` owns the run, and 0 if they see it as a reviewer.
 */
int http_history_list(http_db *db, const http_identity *who, int64_t before, int64_t limit,
                      hw_json **rows, hw_error *err);
/* -ENOENT if `who` may not see it. */
int http_history_find(http_db *db, const http_identity *who, const char *id, hw_json **row,
                      hw_error *err);
/* All the columns. If the run has no result, one is made up that says why. */
int http_history_read(http_db *db, const char *id, hw_json **row, hw_error *err);
/* Appends the piece that follows `start` bytes of earlier pieces, if there is one. */
int http_history_read_events(http_db *db, const char *id, size_t start, hw_buf *out, hw_error *err);
/* `id` and `fingerprint`. `*row` stays NULL if the key is unused. */
int http_history_find_key(http_db *db, const char *submitter, const char *key, hw_json **row,
                          hw_error *err);
int http_history_read_file(http_db *db, const char *id, const char *path, hw_buf *out,
                           hw_error *err);

/* The size of the first piece of that text: whole events, and no more than suit one read. */
size_t http_events_piece(const char *events, size_t size);

/* A whole result, for a run of which the library has none. */
hw_json *http_result_of_failure(const char *id, const char *status, const char *type,
                                const char *message);

/* Parses a document of the library's. What programs chose in it stays text, to be passed on. */
int http_result_parse(const char *text, hw_json **out, hw_error *err);

/* The size of all that is stored of a run; 0 if there is none. */
int http_history_measure(http_db *db, const char *id, int64_t *bytes, hw_error *err);
