/* Finds a secret in text that has escaped it for JSON, Python or a URL, or has it in base64. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many bytes at the start of `text` spell `secret`; 0 if they do not. */
size_t hw_spelling_at(const char *text, const char *secret);

/* The first place that spells it, and its size; or NULL. */
const char *hw_spelling_find(const char *text, const char *secret, size_t *size);

/* The secret itself, and its base64 at each of three offsets, in each of two alphabets. */
#define HW_FORM_COUNT 7

/*
 * Fills `forms` with the texts to look for, the secret first and a NULL last. False if memory ran
 * out. Either way hw_spelling_forms_clear() wipes and frees them.
 */
bool hw_spelling_forms(const char *secret, char *forms[HW_FORM_COUNT + 1]);
void hw_spelling_forms_clear(char **forms);
