#include "journal/text_check.h"

#include <inttypes.h>
#include <string.h>

#include "journal/view.h"

void hw_text_check_clear(hw_text_check *check)
{
    hw_json_free(HW_TAKE(check->unproved));
}

static bool is_of_type(const hw_json *record, const char *type)
{
    return strcmp(hw_json_get_text(record, "type", ""), type) == 0;
}

/* 1 if the entry is erased or is the one that the record describes, else 0; or a negative errno. */
static int prove(hw_text_check *check, const hw_json *record, const hw_text_place *place,
                 bool passes_on, hw_error *err)
{
    HW_AUTO_BUF hw_buf entry = { 0 };
    hw_digest digest;
    int rc = hw_text_load(check->folder, place, &entry, err);
    if (rc == 0 && entry.size == 0) {
        check->erased++;
        return 1;
    }
    if (rc == 0)
        rc = hw_sha256(entry.data, entry.size, &digest, err);
    if (rc < 0 ||
        strcmp(digest.hex, hw_json_get_text(hw_json_get(record, "text"), "sha256", "")) != 0)
        return rc;
    rc = passes_on && check->on_text ? check->on_text(check->context, place, &entry, err) : 0;
    return rc < 0 ? rc : 1;
}

/* A text that was masked since its run's start has its digest in a later record. */
static int see_masking(hw_text_check *check, const hw_json *record, bool passes_on, hw_error *err)
{
    hw_text_place place;
    if (!hw_text_place_read(record, &place) || !hw_json_get(check->unproved, place.run_id))
        return 0;
    int rc = prove(check, record, &place, passes_on, err);
    if (rc > 0)
        hw_json_free(hw_json_take(check->unproved, place.run_id));
    return rc < 0 ? rc : 0;
}

int hw_text_check_see(hw_text_check *check, const hw_json *record, hw_error *err)
{
    hw_text_place place;
    if (!is_of_type(record, "run_start") || !hw_text_place_read(record, &place))
        return see_masking(check, record, true, err);
    int rc = prove(check, record, &place, true, err);
    if (rc != 0)
        return rc < 0 ? rc : 0;
    check->unproved = check->unproved ?: hw_json_new_object();
    hw_json *seq = hw_json_copy(hw_json_get(record, "seq"));
    return hw_json_put(check->unproved, place.run_id, seq) ? 0 : hw_fail_memory(err);
}

static int see_newer(void *check, hw_json *record, const char *line, hw_error *err)
{
    (void)line;
    return see_masking(check, record, false, err);
}

int hw_text_check_conclude(hw_text_check *check, hw_fault *fault, hw_error *err)
{
    if (!hw_json_first(check->unproved))
        return 0;
    /* A run that is under way may have masked it after the journal's end was noted. */
    HW_AUTO_VIEW hw_view now = HW_VIEW_INIT;
    int rc = hw_view_open(&now, check->folder->path, NULL, err);
    if (rc == 0 && !now.files.head.is_signed)
        rc = hw_view_each(&now, NULL, see_newer, check, err);
    const hw_json *first = hw_json_first(check->unproved);
    if (rc < 0 || !first)
        return rc;
    int64_t seq = hw_json_int(first, 0);
    hw_fault_set(fault, "edit", seq, &(hw_place){ { HW_TEXTS_FILE }, 0 },
                 "the text of run %s, which record %" PRId64 " starts, was edited",
                 hw_json_key(first), seq);
    return 0;
}
