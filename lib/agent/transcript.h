/* The messages between the model and its user, which alternate, and start with the user's. */
#pragma once

#include "redact/redact.h"

typedef struct hw_transcript {
    hw_json *messages; /* as a model's request has them */
    int64_t opening;   /* the index of the one that sets the present task */
} hw_transcript;

/* Masks known secrets. `images`, which may be NULL, is a list of parts of a message. */
void hw_transcript_add(hw_transcript *transcript, const hw_redactor *redactor, const char *role,
                       const char *text, const hw_json *images);
bool hw_transcript_awaits_reply(const hw_transcript *transcript);

int64_t hw_transcript_tokens(const hw_transcript *transcript);
/*
 * Once it is over `room` tokens, leaves out the oldest messages until it takes half of that, so
 * that a provider's cache of its start is seldom lost. The present task and the latest exchange
 * stay. Images are bounded likewise. Returns whether messages were left out.
 */
bool hw_transcript_fit(hw_transcript *transcript, int64_t room);

/* Returns whether there were any. */
bool hw_transcript_drop_images(hw_transcript *transcript);
/* For a last message that the model's server would refuse in every later request too. */
void hw_transcript_shorten_last(hw_transcript *transcript);
/* As the journal would. Returns whether that has changed anything. */
bool hw_transcript_mask(hw_transcript *transcript, const hw_redactor *redactor,
                        hw_credentials *credentials);
