#include "agent/transcript.h"

#include <string.h>

#include "agent/images.h"
#include "agent/model/model.h"
#include "catalog/result.h"

#define SHORTENED_BYTES 1000
#define TRIMMED                                                                                    \
    "[Earlier messages have been left out, to fit your context window. What their programs did "   \
    "has still happened.]\n\n"
#define NO_IMAGES "[Its images are no longer shown.]\n\n"

void hw_transcript_add(hw_transcript *transcript, const hw_redactor *redactor, const char *role,
                       const char *text, const hw_json *images)
{
    /* A secret can be in the task, or in an input or variable that the program has printed. */
    HW_AUTO_BUF hw_buf masked = { 0 };
    hw_buf_add_text(&masked, text[strspn(text, " \t\r\n")] ? text : "(nothing)"); /* or refused */
    hw_redact_secrets(redactor, &masked);
    hw_json *words = masked.failed ? NULL : hw_json_new_text(hw_buf_text(&masked));
    hw_json *message = hw_json_append(transcript->messages, hw_json_new_object());
    hw_json_put_text(message, "role", role);
    if (!hw_json_first(images)) {
        hw_json_put(message, "content", words);
        return;
    }
    hw_json *parts = hw_json_put(message, "content", hw_json_new_array());
    hw_json *first = hw_json_append(parts, hw_json_new_object());
    hw_json_put_text(first, "type", "text");
    hw_json_put(first, "text", words);
    HW_JSON_EACH (image, images)
        hw_json_append(parts, hw_json_copy(image));
}

bool hw_transcript_awaits_reply(const hw_transcript *transcript)
{
    return hw_json_count(transcript->messages) % 2 == 1;
}

/* The object that has a message's text, and its key there. */
static hw_json *holder_of(hw_json *message, const char **key)
{
    hw_json *part = hw_json_first(hw_json_get(message, "content"));
    *key = part ? "text" : "content";
    return part ?: message;
}

static const char *text_of(hw_json *message)
{
    const char *key = NULL;
    const hw_json *holder = holder_of(message, &key);
    return hw_json_get_text(holder, key, "");
}

/* ---- Images ---- */

static hw_image_load load_of(const hw_json *message)
{
    return hw_images_measure(hw_json_get(message, "content"));
}

static void drop_images(hw_json *message)
{
    if (load_of(message).count > 0)
        hw_json_put(message, "content",
                    hw_json_adopt_text(hw_format(NO_IMAGES "%s", text_of(message))));
}

/* Those of the last message stay. */
static void bound_images(hw_transcript *transcript)
{
    hw_image_load load = { 0 };
    HW_JSON_EACH (message, transcript->messages) {
        load.count += load_of(message).count;
        load.bytes += load_of(message).bytes;
    }
    if (load.count <= HW_MOST_IMAGES && load.bytes <= HW_MOST_IMAGE_BYTES)
        return;
    HW_JSON_EACH (message, transcript->messages) {
        if (!hw_json_next(message) ||
            (load.count <= HW_MOST_IMAGES / 2 && load.bytes <= HW_MOST_IMAGE_BYTES / 2))
            return;
        load.count -= load_of(message).count;
        load.bytes -= load_of(message).bytes;
        drop_images(message);
    }
}

bool hw_transcript_drop_images(hw_transcript *transcript)
{
    bool had_any = false;
    HW_JSON_EACH (message, transcript->messages) {
        had_any |= load_of(message).count > 0;
        drop_images(message);
    }
    return had_any;
}

/* ---- Size ---- */

static int64_t tokens_of(const hw_json *message)
{
    return hw_content_tokens(hw_json_get(message, "content"));
}

int64_t hw_transcript_tokens(const hw_transcript *transcript)
{
    int64_t tokens = 0;
    HW_JSON_EACH (message, transcript->messages)
        tokens += tokens_of(message);
    return tokens;
}

static void say_trimmed(hw_json *message)
{
    const char *key = NULL;
    hw_json *holder = holder_of(message, &key);
    if (strncmp(text_of(message), TRIMMED, strlen(TRIMMED)) != 0)
        hw_json_put(holder, key, hw_json_adopt_text(hw_format(TRIMMED "%s", text_of(message))));
}

/* Two at a time, so that the rest still alternate. */
static bool trim(hw_transcript *transcript, int64_t excess)
{
    int64_t count = (int64_t)hw_json_count(transcript->messages);
    int64_t opening = transcript->opening;
    HW_AUTO(hw_json) *kept = hw_json_new_array();
    const hw_json *message = hw_json_first(transcript->messages);
    for (int64_t i = 0; message; i++, message = hw_json_next(message)) {
        bool is_spare = i < transcript->opening || (i > transcript->opening && i + 2 < count);
        if (excess <= 0 || !is_spare) {
            opening = i == transcript->opening ? (int64_t)hw_json_count(kept) : opening;
            hw_json_append(kept, hw_json_copy(message));
            continue;
        }
        excess -= tokens_of(message) + tokens_of(hw_json_next(message));
        message = hw_json_next(message);
        i++;
    }
    if (!hw_json_is_whole(kept) || (int64_t)hw_json_count(kept) == count)
        return false;
    say_trimmed(hw_json_first(kept));
    hw_json_free(transcript->messages);
    *transcript = (hw_transcript){ HW_TAKE(kept), opening };
    return true;
}

bool hw_transcript_fit(hw_transcript *transcript, int64_t room)
{
    bound_images(transcript);
    int64_t tokens = hw_transcript_tokens(transcript);
    return tokens > room && trim(transcript, tokens - room / 2);
}

void hw_transcript_shorten_last(hw_transcript *transcript)
{
    HW_JSON_EACH (message, transcript->messages) {
        if (hw_json_next(message))
            continue;
        drop_images(message);
        hw_json_put(message, "content", hw_shorten_text(text_of(message), SHORTENED_BYTES));
    }
}

bool hw_transcript_mask(hw_transcript *transcript, const hw_redactor *redactor,
                        hw_credentials *credentials)
{
    bool has_changed = false;
    HW_JSON_EACH (message, transcript->messages) {
        const char *key = NULL;
        hw_json *holder = holder_of(message, &key);
        HW_AUTO(hw_json) *real = hw_json_take(holder, key);
        hw_json_put(holder, key, hw_redact_text(redactor, hw_json_text(real) ?: ""));
        hw_credentials_mask_member(credentials, holder, key);
        has_changed |= hw_json_equal(real, hw_json_get(holder, key)) != 1;
    }
    return has_changed;
}
