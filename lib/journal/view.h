/* A journal, opened for reading, with the keys that are at hand to check it. */
#pragma once

#include "journal/snapshot.h"
#include "journal/text_check.h"

typedef struct hw_view {
    hw_journal_dir folder;
    hw_keys *keys;
    bool pinned; /* its public keys came from the user, not from the folder */
    hw_snapshot files;
} hw_view;

#define HW_VIEW_INIT ((hw_view){ .folder = HW_JOURNAL_DIR_INIT, .files = HW_SNAPSHOT_INIT })

/* A folder that does not exist yet holds an empty journal. `view` must not move afterwards. */
int hw_view_open(hw_view *view, const char *dir, const char *public_key, hw_error *err);
void hw_view_close(hw_view *view);
#define HW_AUTO_VIEW __attribute__((cleanup(hw_view_close)))

/* Gets a record, unverified, and its line. A positive result ends the walk. */
typedef int hw_view_visit_fn(void *context, hw_json *record, const char *line, hw_error *err);
/* `filter` is as for hw_journal_read(), or NULL. */
int hw_view_each(const hw_view *view, const hw_json *filter, hw_view_visit_fn *visit, void *context,
                 hw_error *err);

/* Gets each line that has passed its own checks. The whole journal may still fail. */
typedef int hw_line_fn(void *context, const char *line, size_t size, hw_error *err);

typedef struct hw_verification {
    const hw_link *anchor; /* optional */
    hw_line_fn *on_line;   /* optional */
    hw_text_fn *on_text;   /* optional */
    void *context;

    hw_json *report; /* the caller's to free */
    hw_link last;
    bool end_is_proven; /* by a MAC, a seal or a signed head, and so is all before it */
} hw_verification;

int hw_view_verify(const hw_view *view, hw_verification *verification, hw_error *err);
