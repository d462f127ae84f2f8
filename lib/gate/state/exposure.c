#include "gate/state/exposure.h"

#include <string.h>

#define MOST_VALUES 100000
#define MOST_BYTES ((size_t)8 << 20)

struct hw_exposure {
    pthread_mutex_t mutex;
    hw_json *labels;
    hw_json *members; /* as keys; see member_key() */
    size_t member_count, member_bytes;
    bool has_lost_track;
};

HW_DEFINE_CLEANUP(hw_exposure, hw_exposure_free)

int hw_exposure_new(hw_exposure **out, hw_error *err)
{
    HW_AUTO(hw_exposure) *e = malloc(sizeof *e);
    if (!e)
        return hw_fail_memory(err);
    *e = (hw_exposure){ PTHREAD_MUTEX_INITIALIZER, .labels = hw_json_new_object(),
                        .members = hw_json_new_object() };
    if (!e->labels || !e->members)
        return hw_fail_memory(err);
    *out = HW_TAKE(e);
    return 0;
}

void hw_exposure_free(hw_exposure *e)
{
    if (!e)
        return;
    hw_json_free(e->labels);
    hw_json_free(e->members);
    free(e);
}

/* ---- Labels ---- */

int hw_exposure_label(hw_exposure *e, const char *label, const char *cause)
{
    HW_LOCK(&e->mutex);
    if (hw_json_get(e->labels, label))
        return 0;
    return hw_json_add(e->labels, label, hw_json_new_text(cause)) ? 1 : -ENOMEM;
}

bool hw_exposure_has(hw_exposure *e, const char *label, hw_error *cause)
{
    HW_LOCK(&e->mutex);
    const char *text = hw_json_get_text(e->labels, label, NULL);
    if (text)
        hw_error_set(cause, "%s", text);
    return text;
}

hw_json *hw_exposure_labels(hw_exposure *e)
{
    HW_LOCK(&e->mutex);
    return hw_json_copy(e->labels);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

hw_json *hw_exposure_list(hw_exposure *e)
{
    HW_LOCK(&e->mutex);
    HW_AUTO_FREE const char **names =
        (const char **)calloc(hw_json_count(e->labels) + 1, sizeof *names);
    if (!names)
        return NULL;
    size_t count = 0;
    HW_JSON_EACH (label, e->labels)
        names[count++] = hw_json_key(label);
    qsort((void *)names, count, sizeof *names, by_text);
    return hw_json_new_texts(names);
}

void hw_exposure_lose_track(hw_exposure *e)
{
    HW_LOCK(&e->mutex);
    e->has_lost_track = true;
}

bool hw_exposure_has_lost_track(hw_exposure *e)
{
    HW_LOCK(&e->mutex);
    return e->has_lost_track;
}

/* ---- Sets ---- */

/* By its source and not its set's name, which reloaded settings may give another meaning. */
static char *member_key(const hw_json *source, const char *value)
{
    return hw_format("%s\n%s\n%s", hw_json_get_text(source, "tool", ""),
                     hw_json_get_text(source, "values", ""), value);
}

static void add_member(hw_exposure *e, const char *key)
{
    if (!key || e->member_count >= MOST_VALUES || e->member_bytes + strlen(key) > MOST_BYTES ||
        hw_json_get(e->members, key))
        return;
    hw_json_add(e->members, key, hw_json_new_null());
    e->member_count++;
    e->member_bytes += strlen(key);
}

/* A list at the path's end stands for its items. */
static void collect(hw_exposure *e, const hw_json *source, const hw_json *value, const char *path)
{
    path += *path == '.';
    size_t size = strcspn(path, ".[");
    if (size > 0) {
        HW_AUTO_FREE char *key = strndup(path, size);
        collect(e, source, key ? hw_json_get(value, key) : NULL, path + size);
    } else if (hw_json_is(value, HW_JSON_ARRAY)) {
        HW_JSON_EACH (item, value)
            collect(e, source, item, *path == '[' ? path + 2 : path);
    } else if (!*path && hw_json_scalar_text(value)) {
        HW_AUTO_FREE char *key = member_key(source, hw_json_scalar_text(value));
        add_member(e, key);
    }
}

void hw_exposure_collect(hw_exposure *e, const hw_json *source, const hw_json *result)
{
    HW_LOCK(&e->mutex);
    collect(e, source, result, hw_json_get_text(source, "values", ""));
}

bool hw_exposure_holds(hw_exposure *e, const hw_json *source, const char *value)
{
    HW_AUTO_FREE char *key = member_key(source, value);
    HW_LOCK(&e->mutex);
    return key && hw_json_get(e->members, key);
}

/* ---- Across a suspension ---- */

hw_json *hw_exposure_save(hw_exposure *e)
{
    HW_LOCK(&e->mutex);
    hw_json *saved = hw_json_new_object();
    hw_json_put(saved, "labels", hw_json_copy(e->labels));
    hw_json_put(saved, "members", hw_json_copy(e->members));
    hw_json_put_bool(saved, "has_lost_track", e->has_lost_track);
    return saved;
}

int hw_exposure_restore(hw_exposure *e, const hw_json *saved, hw_error *err)
{
    HW_LOCK(&e->mutex);
    HW_JSON_EACH (label, hw_json_get(saved, "labels"))
        hw_json_put(e->labels, hw_json_key(label), hw_json_copy(label));
    HW_JSON_EACH (member, hw_json_get(saved, "members"))
        add_member(e, hw_json_key(member));
    e->has_lost_track = !saved || hw_json_is_true(hw_json_get(saved, "has_lost_track"));
    return hw_json_is_whole(e->labels) ? 0 : hw_fail_memory(err);
}
