/* Reading the journal of a state folder or an export. Only erasing writes to that folder. */
#pragma once

#include "journal/record.h"

typedef struct hw_audit_options {
    const hw_link *anchor;  /* optional */
    const char *public_key; /* optional: a PEM file of the only keys whose seals count */
} hw_audit_options;

/* The reports are those of hw_audit_verify() and hw_audit_export() in hatchway.h. */
int hw_journal_verify(const char *dir, const hw_audit_options *options, hw_json **report,
                      hw_error *err);
int hw_journal_export(const char *dir, const char *target, hw_json **report, hw_error *err);

/* -EBADMSG if the last record may be forged, or is not the last that was written. */
int hw_journal_find_end(const char *dir, hw_link *out, hw_error *err);

/* `filter` is an object of strings, which a record must have as members too. */
int hw_journal_read(const char *dir, const hw_json *filter, hw_record_fn *callback, void *user_data,
                    hw_error *err);

/* Gives how many texts there were to erase. -ENOENT if there is no such run. */
int hw_journal_erase(const char *dir, const char *run_id, int64_t *count, hw_error *err);
