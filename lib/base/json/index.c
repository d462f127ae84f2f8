#include "base/json/index.h"

#include <cJSON.h>
#include <string.h>
#include <sys/random.h>

#include "base/os/deadline.h"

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

hw_json *hw_json_index_find(const hw_json *object, const char *key)
{
    const table *t = key ? table_of(object) : NULL;
    if (t)
        return t->slots[slot_of(t, key)];
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

size_t hw_json_index_count(const hw_json *container)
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
        t->secret[0] = t->secret[1] = (uint64_t)hw_now_ns() ^ (uintptr_t)t;
    HW_JSON_EACH (member, object)
        insert(t, member);
    return true;
}

bool hw_json_index_add(hw_json *object, hw_json *member)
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

void hw_json_index_remove(hw_json *container, const hw_json *member, hw_json *successor)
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
