#include "base/json/json.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "base/json/decimal.h"
#include "base/text.h"

#define HELD_NUL "\xC0\x80"
/* Bits of cJSON's type field that cJSON leaves alone. */
#define INCOMPLETE (1 << 12)
#define PRINTED (1 << 13)
#define SHORT_STRING 65536

/*
 * Private to the JSON module: finds a member of a large object in constant time. cJSON keeps
 * members in a list, so without this any loop that looks up each key costs their number squared.
 * Only writers change an index, so threads may share a tree that they only read.
 */

#define INDEXED_FROM 32
#define PRIME ((UINT64_C(1) << 31) - 1)

/*
 * Open addressing, at most half full. It is one allocation in the object's `valuestring`, which
 * cJSON frees with the object and otherwise leaves alone.
 */
typedef struct table {
    uint64_t secret[2]; /* or the sandbox could choose keys that all collide */
    size_t count, mask;
    hw_json *slots[];
} table;

static table *table_of(const hw_json *json)
{
    return cJSON_IsObject(json) ? (table *)(void *)json->valuestring : NULL;
}

/* The key as a polynomial, at a random point: two keys seldom agree there, whoever chose them. */
static size_t home_of(const table *t, const char *key)
{
    uint64_t point = t->secret[0] % PRIME;
    uint64_t sum = 0;
    for (; *key; key++)
        sum = (sum * point + (unsigned char)*key) % PRIME;
    sum *= t->secret[1] | 1;
    return (size_t)(((sum ^ (sum >> 32)) * UINT64_C(0x9E3779B97F4A7C15)) >> 32) & t->mask;
}

/* The slot that holds the key, or the empty one where it belongs. */
static size_t slot_of(const table *t, const char *key)
{
    size_t at = home_of(t, key);
    while (t->slots[at] && strcmp(t->slots[at]->string, key) != 0)
        at = (at + 1) & t->mask;
    return at;
}

/* NULL if there is none. */
static hw_json *hw_json_index_find(const hw_json *object, const char *key)
{
    const table *t = key ? table_of(object) : NULL;
    if (t)
        return t->slots[slot_of(t, key)];
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

/* Of an object's members, or an array's items. */
static size_t hw_json_index_count(const hw_json *container)
{
    const table *t = table_of(container);
    return t ? t->count : (size_t)cJSON_GetArraySize(container);
}

static void insert(table *t, hw_json *member)
{
    hw_json **slot = &t->slots[slot_of(t, member->string)];
    if (!*slot)
        *slot = member;
    t->count++;
}

static bool rebuild(hw_json *object, size_t count)
{
    size_t size = INDEXED_FROM;
    while (size <= 2 * count)
        size *= 2;
    table *t = calloc(1, sizeof *t + size * sizeof(hw_json *));
    free(object->valuestring);
    object->valuestring = (char *)t;
    if (!t)
        return false;
    t->mask = size - 1;
    if (getrandom(t->secret, sizeof t->secret, GRND_NONBLOCK) != sizeof t->secret)
        t->secret[0] = t->secret[1] = (uint64_t)clock() ^ (uintptr_t)t;
    for (hw_json *member = object->child; member; member = member->next)
        insert(t, member);
    return true;
}

/* After `member` was linked to `object`. False when out of memory. */
static bool hw_json_index_add(hw_json *object, hw_json *member)
{
    if (!cJSON_IsObject(object))
        return true;
    table *t = table_of(object);
    size_t count = t ? t->count + 1 : hw_json_index_count(object);
    if (!t || 2 * count > t->mask)
        return count < INDEXED_FROM || rebuild(object, count);
    insert(t, member);
    return true;
}

/* Moves back each later member of the run that a search would no longer reach. */
static void close_gap(table *t, size_t gap)
{
    for (size_t at = (gap + 1) & t->mask; t->slots[at]; at = (at + 1) & t->mask) {
        size_t from_home = (at - home_of(t, t->slots[at]->string)) & t->mask;
        if (from_home >= ((at - gap) & t->mask)) {
            t->slots[gap] = HW_TAKE(t->slots[at]);
            gap = at;
        }
    }
}

/* Before `member` gives its key and its place to `successor`, which may be NULL. */
static void hw_json_index_remove(hw_json *container, const hw_json *member, hw_json *successor)
{
    table *t = member ? table_of(container) : NULL;
    if (!t)
        return;
    t->count -= !successor;
    size_t at = slot_of(t, member->string);
    if (t->slots[at] != member)
        return;
    t->slots[at] = successor;
    if (!successor)
        close_gap(t, at);
}

/* ---- Values ---- */

void hw_json_free(hw_json *json)
{
    cJSON_Delete(json);
}

bool hw_json_is_whole(const hw_json *json)
{
    if (!json || json->type & INCOMPLETE)
        return false;
    HW_JSON_EACH (item, json)
        if (!hw_json_is_whole(item))
            return false;
    return true;
}

static void add_replacing_nul(hw_buf *out, const char *text, const char *with, size_t with_size)
{
    for (const char *nul = strstr(text, HELD_NUL); nul; nul = strstr(text, HELD_NUL)) {
        hw_buf_add(out, text, (size_t)(nul - text));
        hw_buf_add(out, with, with_size);
        text = nul + strlen(HELD_NUL);
    }
    hw_buf_add_text(out, text);
}

char *hw_json_print(const hw_json *json)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, json);
    return hw_buf_take(&text);
}

void hw_json_write(hw_buf *out, const hw_json *json)
{
    char *text = hw_json_is_whole(json) ? cJSON_PrintUnformatted(json) : NULL;
    if (text && !out->data && !out->failed && !strstr(text, HELD_NUL)) {
        size_t size = strlen(text);
        *out = (hw_buf){ HW_TAKE(text), size, .capacity = size + 1 };
    } else if (text)
        add_replacing_nul(out, text, "\\u0000", 6);
    else
        out->failed = true;
    cJSON_free(text);
}

void hw_json_text_bytes(hw_buf *out, const char *text)
{
    add_replacing_nul(out, text, "", 1);
}

hw_json_type hw_json_type_of(const hw_json *json)
{
    switch (json ? json->type & 0xFF : cJSON_Invalid) {
    case cJSON_NULL:
        return HW_JSON_NULL;
    case cJSON_False:
    case cJSON_True:
        return HW_JSON_BOOLEAN;
    case cJSON_Raw:
        return HW_JSON_NUMBER;
    case cJSON_String:
        return HW_JSON_STRING;
    case cJSON_Array:
        return HW_JSON_ARRAY;
    case cJSON_Object:
        return HW_JSON_OBJECT;
    default:
        return HW_JSON_ABSENT;
    }
}

const char *hw_json_type_name(hw_json_type type)
{
    static const char *const names[] = {
        [HW_JSON_ABSENT] = "nothing",    [HW_JSON_NULL] = "null",
        [HW_JSON_BOOLEAN] = "a boolean", [HW_JSON_NUMBER] = "a number",
        [HW_JSON_STRING] = "a string",   [HW_JSON_ARRAY] = "a list",
        [HW_JSON_OBJECT] = "an object",
    };
    return names[type];
}

bool hw_json_is_true(const hw_json *json)
{
    return cJSON_IsTrue(json);
}

const char *hw_json_text(const hw_json *json)
{
    return cJSON_GetStringValue(json);
}

const char *hw_json_digits(const hw_json *json)
{
    return json && cJSON_IsRaw(json) && !(json->type & PRINTED) ? json->valuestring : NULL;
}

int64_t hw_json_int(const hw_json *json, int64_t fallback)
{
    const char *digits = hw_json_digits(json);
    int64_t value = 0;
    return digits && hw_decimal_to_fixed(digits, 0, &value) == 0 ? value : fallback;
}

hw_json *hw_json_get(const hw_json *object, const char *key)
{
    return hw_json_index_find(object, key);
}

hw_json *hw_json_get_path(const hw_json *object, const char *path)
{
    size_t size = strcspn(path, ".");
    HW_JSON_EACH (member, cJSON_IsObject(object) ? object : NULL)
        if (strncmp(member->string, path, size) == 0 && member->string[size] == '\0')
            return path[size] ? hw_json_get_path(member, path + size + 1) : member;
    return NULL;
}

const char *hw_json_get_text(const hw_json *object, const char *key, const char *fallback)
{
    const char *text = hw_json_text(hw_json_get(object, key));
    return text ? text : fallback;
}

bool hw_json_has_text(const hw_json *container, const char *text)
{
    HW_JSON_EACH (item, container)
        if (cJSON_IsString(item) && strcmp(item->valuestring, text) == 0)
            return true;
    return false;
}

hw_json *hw_json_first(const hw_json *container)
{
    return container ? container->child : NULL;
}

hw_json *hw_json_next(const hw_json *item)
{
    return item ? item->next : NULL;
}

const char *hw_json_key(const hw_json *member)
{
    return member && member->string ? member->string : "";
}

size_t hw_json_count(const hw_json *container)
{
    return hw_json_index_count(container);
}

size_t hw_json_count_values(const hw_json *json)
{
    size_t count = json != NULL;
    HW_JSON_EACH (item, json)
        count += hw_json_count_values(item);
    return count;
}

hw_json *hw_json_set_of(const hw_json *list)
{
    hw_json *set = hw_json_new_object();
    HW_JSON_EACH (item, list)
        if (hw_json_text(item))
            hw_json_put(set, hw_json_text(item), hw_json_new_null());
    return set;
}

/* Numbers are held as text, which leaves `valueint` free. */
int hw_json_line(const hw_json *json)
{
    return json ? json->valueint : 0;
}

void hw_json_set_line(hw_json *json, int line)
{
    if (json)
        json->valueint = line;
}

/* With its text in the same allocation, which saves a short one over a quarter of its memory. */
static hw_json *new_scalar(int type, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    hw_json *json = text ? cJSON_malloc(sizeof *json + size) : NULL;
    if (json) /* a reference is a node whose text cJSON does not free */
        *json = (hw_json){ .type = type | cJSON_IsReference,
                           .valuestring = memcpy(json + 1, text, size) };
    return json;
}

hw_json *hw_json_new_null(void)
{
    return cJSON_CreateNull();
}

hw_json *hw_json_new_bool(bool value)
{
    return cJSON_CreateBool(value);
}

hw_json *hw_json_new_int(int64_t value)
{
    return hw_json_new_fixed(value, 0);
}

hw_json *hw_json_new_fixed(int64_t value, int scale)
{
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; scale > 0 && magnitude % 10 == 0; scale--)
        magnitude /= 10;
    char digits[24];
    int whole = snprintf(digits, sizeof digits, "%0*" PRIu64, scale + 1, magnitude) - scale;
    char text[64];
    (void)snprintf(text, sizeof text, "%s%.*s%s%s", value < 0 ? "-" : "", whole, digits,
                   scale ? "." : "", digits + whole);
    return new_scalar(cJSON_Raw, text);
}

hw_json *hw_json_new_number(const char *digits)
{
    return new_scalar(cJSON_Raw, digits);
}

/* cJSON frees with free(), unless an embedder gives it hooks of its own. */
static hw_json *adopt(char *text, int type)
{
    hw_json *json = text ? cJSON_CreateNull() : NULL;
    if (!json) {
        free(text);
        return NULL;
    }
    json->type = type;
    json->valuestring = text;
    return json;
}

/* A short one is copied, since a buffer has room to spare. */
static hw_json *adopt_string(hw_buf *text)
{
    if (text->size < SHORT_STRING && !text->failed)
        return new_scalar(cJSON_String, hw_buf_text(text));
    return adopt(hw_buf_take(text), cJSON_String);
}

hw_json *hw_json_new_bytes(const char *data, size_t size)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    while (size > 0) {
        size_t until_nul = strnlen(data, size);
        for (size_t left = until_nul; left > 0;) {
            size_t valid = hw_utf8_valid_size(data, left);
            hw_buf_add(&text, data, valid);
            if (valid < left) {
                hw_utf8_encode(&text, 0xFFFD);
                valid++;
            }
            data += valid;
            left -= valid;
        }
        size -= until_nul;
        for (; size > 0 && *data == '\0'; data++, size--)
            hw_buf_add_text(&text, HELD_NUL);
    }
    return adopt_string(&text);
}

hw_json *hw_json_adopt_bytes(hw_buf *bytes)
{
    const char *data = hw_buf_text(bytes);
    bool is_text =
        strlen(data) == bytes->size && hw_utf8_valid_size(data, bytes->size) == bytes->size;
    hw_json *json = is_text ? adopt_string(bytes) : hw_json_new_bytes(data, bytes->size);
    hw_buf_clear(bytes);
    return json;
}

hw_json *hw_json_new_text(const char *text)
{
    if (!text)
        return cJSON_CreateNull();
    size_t size = strlen(text);
    if (hw_utf8_valid_size(text, size) == size)
        return new_scalar(cJSON_String, text);
    HW_AUTO_BUF hw_buf bytes = { 0 };
    hw_json_text_bytes(&bytes, text);
    return bytes.failed ? NULL : hw_json_new_bytes(bytes.data, bytes.size);
}

hw_json *hw_json_new_array(void)
{
    return cJSON_CreateArray();
}

hw_json *hw_json_adopt_text(char *text)
{
    hw_json *json = text ? hw_json_new_text(text) : NULL;
    free(text);
    return json;
}

hw_json *hw_json_new_texts(const char *const *texts)
{
    hw_json *list = hw_json_new_array();
    for (; *texts; texts++)
        hw_json_append(list, hw_json_new_text(*texts));
    return list;
}

hw_json *hw_json_new_object(void)
{
    return cJSON_CreateObject();
}

hw_json *hw_json_new_printed(const char *text)
{
    return hw_json_adopt_printed(text ? strdup(text) : NULL);
}

hw_json *hw_json_adopt_printed(char *text)
{
    /* In JSON they can only be spacing, and to whoever reads lines they would end the message. */
    for (char *at = text; at && (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    return adopt(text, cJSON_Raw | PRINTED);
}

const char *hw_json_printed(const hw_json *json)
{
    return json && json->type & PRINTED ? json->valuestring : NULL;
}

/* One node at a time, since cJSON would take an object's index for a string. */
static hw_json *duplicate(const hw_json *json)
{
    hw_json shell = *json;
    shell.valuestring = cJSON_IsObject(json) ? NULL : json->valuestring;
    HW_AUTO(hw_json) *copy = cJSON_Duplicate(&shell, false);
    HW_JSON_EACH (item, copy ? json : NULL) {
        hw_json *added = duplicate(item);
        if (!cJSON_AddItemToArray(copy, added) || !hw_json_index_add(copy, added))
            return NULL;
    }
    return HW_TAKE(copy);
}

hw_json *hw_json_copy(const hw_json *json)
{
    if (!json)
        return cJSON_CreateNull();
    return hw_json_is_whole(json) ? duplicate(json) : NULL;
}

hw_json *hw_json_borrow(const hw_json *json)
{
    hw_json *view = cJSON_CreateNull();
    if (view && json) {
        view->type = (json->type & ~cJSON_StringIsConst) | cJSON_IsReference;
        view->child = json->child;
        /* Not the index, which moves as the original grows. */
        view->valuestring = cJSON_IsObject(json) ? NULL : json->valuestring;
    }
    return view;
}

static hw_json *give_up(hw_json *container, hw_json *value)
{
    if (container)
        container->type |= INCOMPLETE;
    cJSON_Delete(value);
    return NULL;
}

hw_json *hw_json_append(hw_json *array, hw_json *value)
{
    return cJSON_AddItemToArray(array, value) ? value : give_up(array, value);
}

hw_json *hw_json_add(hw_json *object, const char *key, hw_json *value)
{
    if (!cJSON_AddItemToObject(object, key, value))
        return give_up(object, value);
    return hw_json_index_add(object, value)
               ? value
               : give_up(object, cJSON_DetachItemViaPointer(object, value));
}

hw_json *hw_json_replace(hw_json *container, hw_json *item, hw_json *value)
{
    if (!value)
        return give_up(container, NULL);
    hw_json_index_remove(container, item, value);
    cJSON_free(value->string);
    value->string = HW_TAKE(item->string);
    (void)cJSON_ReplaceItemViaPointer(container, item, value);
    return value;
}

hw_json *hw_json_put(hw_json *object, const char *key, hw_json *value)
{
    hw_json *old = hw_json_get(object, key);
    return old ? hw_json_replace(object, old, value) : hw_json_add(object, key, value);
}

void hw_json_put_text(hw_json *object, const char *key, const char *text)
{
    hw_json_put(object, key, hw_json_new_text(text));
}

void hw_json_put_int(hw_json *object, const char *key, int64_t value)
{
    hw_json_put(object, key, hw_json_new_int(value));
}

void hw_json_put_bool(hw_json *object, const char *key, bool value)
{
    hw_json_put(object, key, hw_json_new_bool(value));
}

hw_json *hw_json_take(hw_json *object, const char *key)
{
    hw_json *member = hw_json_get(object, key);
    hw_json_index_remove(object, member, NULL);
    return cJSON_DetachItemViaPointer(object, member);
}

/* NULL for what is not a string, a number or a boolean. */
const char *hw_json_scalar_text(const hw_json *value)
{
    if (hw_json_is(value, HW_JSON_BOOLEAN))
        return hw_json_is_true(value) ? "true" : "false";
    return hw_json_text(value) ? hw_json_text(value) : hw_json_digits(value);
}
