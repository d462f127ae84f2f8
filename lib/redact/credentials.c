#include "redact/redact.h"

#include <string.h>

#include "redact/redactor.h"

/* A program chooses these values, so they bound its work, and what it can hide of its own text. */
#define SHORTEST_CREDENTIAL 3
#define LONGEST_CREDENTIAL 512
#define MOST_CREDENTIALS 64
#define MOST_TEXTS 256
#define MOST_TEXT_BYTES (INT64_C(16) << 20)

struct hw_credentials {
    pthread_mutex_t mutex;
    hw_json *values; /* as keys: the latest, oldest first */
    hw_buf places;   /* likewise */
    int64_t text_bytes;
};

int hw_credentials_new(hw_credentials **out, hw_error *err)
{
    hw_credentials *c = malloc(sizeof *c);
    if (!c)
        return hw_fail_memory(err);
    *c = (hw_credentials){ .mutex = PTHREAD_MUTEX_INITIALIZER, .values = hw_json_new_object() };
    *out = c;
    return 0;
}

void hw_credentials_free(hw_credentials *c)
{
    if (!c)
        return;
    hw_json_free(c->values);
    hw_buf_clear(&c->places);
    free(c);
}

static hw_text_place place_at(const hw_credentials *c, size_t offset)
{
    hw_text_place place;
    memcpy(&place, c->places.data + offset, sizeof place);
    return place;
}

void hw_credentials_watch(hw_credentials *c, hw_text_place place)
{
    if (place.bytes == 0)
        return;
    HW_LOCK(&c->mutex);
    while (c->places.size > 0 && (c->places.size >= MOST_TEXTS * sizeof place ||
                                  c->text_bytes + place.bytes > MOST_TEXT_BYTES)) {
        c->text_bytes -= place_at(c, 0).bytes;
        hw_buf_drop_front(&c->places, sizeof place);
    }
    hw_buf_add(&c->places, &place, sizeof place);
    c->text_bytes += place.bytes;
}

hw_json *hw_credentials_save(hw_credentials *c)
{
    HW_LOCK(&c->mutex);
    hw_json *saved = hw_json_new_object();
    hw_json_put(saved, "values", hw_json_copy(c->values));
    hw_json *places = hw_json_put(saved, "places", hw_json_new_array());
    for (size_t at = 0; at < c->places.size; at += sizeof(hw_text_place)) {
        hw_text_place place = place_at(c, at);
        hw_json *entry = hw_json_append(places, hw_json_new_object());
        hw_json_put_text(entry, "run_id", place.run_id);
        hw_json_put_int(entry, "offset", place.offset);
        hw_json_put_int(entry, "bytes", place.bytes);
    }
    return saved;
}

void hw_credentials_restore(hw_credentials *c, const hw_json *saved)
{
    HW_JSON_EACH (value, hw_json_get(saved, "values"))
        hw_json_put(c->values, hw_json_key(value), hw_json_new_null());
    HW_JSON_EACH (entry, hw_json_get(saved, "places")) {
        hw_text_place place = { .offset = hw_json_int(hw_json_get(entry, "offset"), 0),
                                .bytes = hw_json_int(hw_json_get(entry, "bytes"), 0) };
        (void)strncat(place.run_id, hw_json_get_text(entry, "run_id", ""), sizeof place.run_id - 1);
        hw_credentials_watch(c, place);
    }
}

static bool is_word_part(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

/* A short one, such as a card's code, counts only as a whole word. */
static bool hide(const hw_json *values, char *text)
{
    bool changed = false;
    HW_JSON_EACH (member, values) {
        const char *value = hw_json_key(member);
        bool is_short = strlen(value) < HW_SHORTEST_SECRET;
        size_t size = 0;
        for (const char *at = text; (at = hw_spelling_find(at, value, &size)); at += size) {
            if (is_short && ((at > text && is_word_part(at[-1])) || is_word_part(at[size])))
                continue;
            memset(text + (at - text), HW_TEXT_MASKED, size);
            changed = true;
        }
    }
    return changed;
}

static bool hide_in_journal(void *values, char *text)
{
    return hide(values, text);
}

static void collect(const hw_redactor *redactor, const hw_json *value, bool named, hw_json **found)
{
    const char *text = named ? hw_json_text(value) ?: hw_json_digits(value) : NULL;
    size_t size = text ? strnlen(text, LONGEST_CREDENTIAL + 1) : 0;
    if (size >= SHORTEST_CREDENTIAL && size <= LONGEST_CREDENTIAL) {
        *found = *found ?: hw_json_new_object();
        if (hw_json_count(*found) < MOST_CREDENTIALS)
            hw_json_put(*found, text, hw_json_new_null());
    }
    bool has_keys = hw_json_is(value, HW_JSON_OBJECT);
    HW_JSON_EACH (item, value)
        collect(redactor, item,
                named || (has_keys && (hw_name_is_credential(hw_json_key(item)) ||
                                       hw_redactor_names(redactor, hw_json_key(item), true))),
                found);
}

/* Those that are new also go into `fresh`. */
static void remember(hw_credentials *c, const hw_json *found, hw_json *fresh)
{
    HW_JSON_EACH (member, found) {
        if (hw_json_get(c->values, hw_json_key(member)))
            continue;
        hw_json_add(fresh, hw_json_key(member), hw_json_new_null());
        hw_json_add(c->values, hw_json_key(member), hw_json_new_null());
        if (hw_json_count(c->values) > MOST_CREDENTIALS)
            hw_json_free(hw_json_take(c->values, hw_json_key(hw_json_first(c->values))));
    }
}

int hw_credentials_learn(hw_credentials *c, const hw_redactor *redactor, const hw_json *arguments,
                         hw_journal_run *run, hw_error *err)
{
    HW_AUTO(hw_json) *found = NULL;
    collect(redactor, arguments, false, &found);
    if (!found)
        return 0;
    HW_AUTO(hw_json) *fresh = hw_json_new_object();
    HW_LOCK(&c->mutex);
    remember(c, found, fresh);
    int rc = hw_json_is_whole(found) && hw_json_is_whole(fresh) && !c->places.failed
                 ? 0
                 : hw_fail_memory(err);
    for (size_t at = 0; rc == 0 && hw_json_first(fresh) && at < c->places.size;
         at += sizeof(hw_text_place)) {
        hw_text_place place = place_at(c, at);
        rc = hw_journal_mask_text(run, &place, hide_in_journal, fresh, err);
    }
    return rc;
}

/* Returns the item that now stands in its place. */
static hw_json *mask_item(const hw_json *values, hw_json *container, hw_json *item)
{
    HW_JSON_EACH (inner, item)
        inner = mask_item(values, item, inner);
    if (!hw_json_text(item))
        return item;
    HW_AUTO_FREE char *text = strdup(hw_json_text(item));
    if (text && !hide(values, text))
        return item;
    return hw_json_replace(container, item, text ? hw_text_spell_masks(text) : NULL) ?: item;
}

void hw_credentials_mask_member(hw_credentials *c, hw_json *object, const char *key)
{
    if (!c)
        return;
    HW_LOCK(&c->mutex);
    if (hw_json_first(c->values) && hw_json_get(object, key))
        (void)mask_item(c->values, object, hw_json_get(object, key));
}
