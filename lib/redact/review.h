/*
 * Masking for reviewers, where hiding too much is the greater fault: only what the operator named
 * and known secret values, never a pattern, which a program could meet at will.
 *
 * A mask reads [redacted:REQUEST_ID:N]. The id is drawn after the program has had its say, so no
 * text of the program's can pass for one.
 */
#pragma once

#include "redact/redact.h"
#include "tools/registry.h"

/*
 * Masks a request in place, which leaves alone whatever it had borrowed, and adds `redacted`.
 * `masks` is an empty object, and gets each mask in `arguments` with what it stands for.
 */
int hw_request_mask(const hw_redactor *redactor, const hw_registry *registry, hw_json *request,
                    hw_json *masks, hw_error *err);

/* Copies a reviewer's edit, with the real values in place of masks. */
int hw_request_unmask(const hw_json *request, const hw_json *masks, const hw_json *edit,
                      hw_json **out, hw_error *err);

/* Whether a key can be shown without quotes. */
bool hw_key_is_plain(const char *key);
