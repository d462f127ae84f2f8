#include "gate/files/references.h"

#include <stdio.h>
#include <string.h>

#define NAME_KEY "$file"

hw_json *hw_reference_new(const hw_transfer *file)
{
    hw_json *reference = hw_json_new_object();
    hw_json_put_text(reference, NAME_KEY, file->name);
    hw_json_put_int(reference, "bytes", file->bytes);
    hw_json_put_text(reference, "sha256", file->sha256.hex);
    return reference;
}

bool hw_reference_read(const hw_json *value, hw_transfer *out)
{
    const char *name = hw_json_get_text(value, NAME_KEY, NULL);
    if (!name || hw_json_count(value) != 3 || !hw_json_get(value, "bytes") ||
        !hw_json_get(value, "sha256"))
        return false;
    /* One that is malformed must not pass for data, and will match no file. */
    const char *digest = hw_json_get_text(value, "sha256", "");
    bool is_sound = !hw_transfer_name_fault(name) && strlen(digest) == sizeof out->sha256 - 1 &&
                    !digest[strspn(digest, "0123456789abcdef")];
    *out = (hw_transfer){ .bytes = hw_json_int(hw_json_get(value, "bytes"), -1) };
    (void)snprintf(out->name, sizeof out->name, "%s", is_sound ? name : "");
    (void)snprintf(out->sha256.hex, sizeof out->sha256, "%s", is_sound ? digest : "");
    return true;
}

static void add_like(hw_json *container, const hw_json *item, hw_json *value)
{
    if (hw_json_is(container, HW_JSON_ARRAY))
        hw_json_append(container, value);
    else
        hw_json_add(container, hw_json_key(item), value);
}

/* False if there is no reference, so that a large value beside a file is not built again. */
static bool replace_within(const hw_json *value, hw_reference_fn *replace, void *context,
                           hw_json **out)
{
    hw_transfer file;
    if (hw_reference_read(value, &file)) {
        *out = replace(&file, context);
        return true;
    }
    bool has_any = false;
    HW_JSON_EACH (item, value) {
        hw_json *replaced = NULL;
        bool is_replaced = replace_within(item, replace, context, &replaced);
        if (is_replaced && !has_any) {
            *out = hw_json_is(value, HW_JSON_ARRAY) ? hw_json_new_array() : hw_json_new_object();
            for (hw_json *before = hw_json_first(value); before != item;
                 before = hw_json_next(before))
                add_like(*out, before, hw_json_borrow(before));
        }
        has_any |= is_replaced;
        if (has_any)
            add_like(*out, item, is_replaced ? replaced : hw_json_borrow(item));
    }
    return has_any;
}

hw_json *hw_references_replace(const hw_json *value, hw_reference_fn *replace, void *context)
{
    hw_json *replaced = NULL;
    return replace_within(value, replace, context, &replaced) ? replaced : hw_json_borrow(value);
}

static hw_json *name_of(const hw_transfer *file, void *context)
{
    (void)context;
    return hw_json_new_text(file->name);
}

hw_json *hw_references_name(const hw_json *value)
{
    return hw_references_replace(value, name_of, NULL);
}

void hw_file_list_clear(hw_file_list *list)
{
    free(list->items);
    *list = (hw_file_list){ 0 };
}

int hw_file_list_add(hw_file_list *list, const hw_transfer *file, hw_error *err)
{
    hw_transfer *more = reallocarray(list->items, list->count + 1, sizeof *more);
    if (!more)
        return hw_fail_memory(err);
    more[list->count++] = *file;
    list->items = more;
    return 0;
}

const hw_transfer *hw_file_list_find(const hw_file_list *list, const hw_transfer *like)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].sha256.hex, like->sha256.hex) == 0 &&
            strcmp(list->items[i].name, like->name) == 0 && list->items[i].bytes == like->bytes)
            return &list->items[i];
    return NULL;
}

int hw_references_list(const hw_json *value, size_t limit, hw_file_list *list, hw_error *err)
{
    hw_transfer file;
    if (hw_reference_read(value, &file))
        return list->count < limit ? hw_file_list_add(list, &file, err)
                                   : hw_fail(err, -E2BIG, "a call takes at most %zu files", limit);
    int rc = 0;
    for (hw_json *item = hw_json_first(value); item && rc == 0; item = hw_json_next(item))
        rc = hw_references_list(item, limit, list, err);
    return rc;
}
