/* Keeps secrets out of what is recorded or shown. Never changes once made; thread-safe. */
#pragma once

#include "config/config.h"

typedef struct hw_redactor hw_redactor;

/* `config` must outlive it. */
int hw_redactor_new(const hw_config *config, hw_redactor **out, hw_error *err);
void hw_redactor_free(hw_redactor *redactor);
HW_DEFINE_CLEANUP(hw_redactor, hw_redactor_free)

/*
 * A copy of any value for the journal and logs, masked by name, pattern and known secret value,
 * with the defaults for credentials. NULL when out of memory.
 */
hw_json *hw_redact_for_log(const hw_redactor *redactor, const hw_json *value);
/* The same for free text, as a JSON string. */
hw_json *hw_redact_text(const hw_redactor *redactor, const char *text);
/* Masks in place what surely is a known secret, and nothing else: for text that is data. */
void hw_redact_secrets(const hw_redactor *redactor, hw_buf *text);
