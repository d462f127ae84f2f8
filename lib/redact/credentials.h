/*
 * The credentials that programs have passed to tools, as arguments with a credential's name. Each
 * is masked from then on in the journal's messages, and in the texts of the run, session or task so
 * far. Thread-safe.
 */
#pragma once

#include "journal/journal.h"
#include "redact/redact.h"

typedef struct hw_credentials hw_credentials;

int hw_credentials_new(hw_credentials **out, hw_error *err);
void hw_credentials_free(hw_credentials *credentials);

/* Notes a text that a later credential may turn out to be in. */
void hw_credentials_watch(hw_credentials *credentials, hw_text_place place);

/* Finds those among a call's arguments. `run` records the masking. */
int hw_credentials_learn(hw_credentials *credentials, const hw_redactor *redactor,
                         const hw_json *arguments, hw_journal_run *run, hw_error *err);

/* Masks the strings within a member, which must not be borrowed. `credentials` may be NULL. */
void hw_credentials_mask_member(hw_credentials *credentials, hw_json *object, const char *key);
