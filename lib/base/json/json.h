/*
 * JSON that keeps values exact. Only this module touches cJSON, which holds and prints the tree.
 * Its reader is not used: it rounds numbers, cuts strings at \u0000 and accepts duplicate keys.
 *
 * A number keeps its original text. In a string or key, U+0000 is held as the bytes C0 80, which
 * no valid UTF-8 contains: every string is then a C string that nothing can cut short.
 *
 * Readers accept NULL, so lookups chain. Writers take ownership of the value and accept NULL too:
 * a failed allocation marks the container, and printing or copying that tree then fails.
 */
#pragma once

#include <stdint.h>

#include "base/digest.h"

typedef struct cJSON hw_json;

typedef enum hw_json_type {
    HW_JSON_ABSENT,
    HW_JSON_NULL,
    HW_JSON_BOOLEAN,
    HW_JSON_NUMBER,
    HW_JSON_STRING,
    HW_JSON_ARRAY,
    HW_JSON_OBJECT,
} hw_json_type;

void hw_json_free(hw_json *json);
HW_DEFINE_CLEANUP(hw_json, hw_json_free)

/* ---- Text to tree and back ---- */

typedef struct hw_json_limits {
    unsigned depth; /* of nested arrays and objects */
    size_t values;  /* in the tree: what stays text does not count */
} hw_json_limits;

/* How deep a value may nest. The documents that carry values get some room beyond it. */
#define HW_JSON_MAX_DEPTH 100
#define HW_JSON_DOCUMENT_DEPTH (HW_JSON_MAX_DEPTH + 16)

/*
 * A parsed value takes far more memory than its text. So users' values stay text, or their tree is
 * paid for (see base/os/allowance.h), and the documents around them have a limit on the number of
 * theirs.
 */
#define HW_JSON_MAX_VALUES 2000000
#define HW_JSON_FOREIGN (&(const hw_json_limits){ HW_JSON_DOCUMENT_DEPTH, HW_JSON_MAX_VALUES })

/*
 * Strict RFC 8259, and no duplicate keys or lone surrogates. -EINVAL for malformed text, -E2BIG
 * past a limit; the message starts with "line N". NULL limits: HW_JSON_DOCUMENT_DEPTH, any count.
 */
int hw_json_parse(const char *text, size_t size, const hw_json_limits *limits, hw_json **out,
                  hw_error *err);
/* Which arrays and objects are only checked, and stay text. */
typedef struct hw_json_unparsed {
    const char *const *keys;    /* those that are members of these names; NULL ends it */
    unsigned depth;             /* and no deeper than this, where the top's members are at 1 */
    size_t other_values;        /* the most that may be in the tree */
    const char *const *parents; /* or that are members of an object of these names; or NULL */
} hw_json_unparsed;

/* As hw_json_parse(); see hw_json_printed() for what stays text. */
int hw_json_parse_partly(const char *text, size_t size, const hw_json_limits *limits,
                         const hw_json_unparsed *unparsed, hw_json **out, hw_error *err);
/*
 * For a result, an event or a request that is only to be shown or passed on. In a large one, the
 * value and each argument stay text.
 */
int hw_json_parse_document(const char *text, size_t size, const hw_json_limits *limits,
                           hw_json **out, hw_error *err);
/* Fails as hw_json_parse() would, but with -EDOM for what laxer readers take, such as NaN. */
int hw_json_check(const char *text, size_t size, unsigned depth, hw_error *err);
int hw_json_parse_text(const char *text, hw_json **out, hw_error *err);

/* On one line. NULL, or `out->failed`, if memory ran out now or while the tree was built. */
char *hw_json_print(const hw_json *json);
void hw_json_write(hw_buf *out, const hw_json *json);

/* Appends text that is the same for equal values, whatever their key order or number spelling. */
void hw_json_canonical(hw_buf *out, const hw_json *json);
/* The SHA-256 of that text. */
int hw_json_digest(const hw_json *json, hw_digest *out, hw_error *err);
/* 1, 0 or -ENOMEM. */
int hw_json_equal(const hw_json *a, const hw_json *b);

/* ---- Reading ---- */

hw_json_type hw_json_type_of(const hw_json *json);
/* With its article, for messages: "a number". */
const char *hw_json_type_name(hw_json_type type);

static inline bool hw_json_is(const hw_json *json, hw_json_type type)
{
    return hw_json_type_of(json) == type;
}

bool hw_json_is_true(const hw_json *json);
/* A string's contents, else NULL. */
const char *hw_json_text(const hw_json *json);
/* A number's text, else NULL. */
const char *hw_json_digits(const hw_json *json);
/* A string, a number or a boolean as it was written; else NULL. */
const char *hw_json_scalar_text(const hw_json *value);
/* An integer of at most 18 digits, else `fallback`. */
int64_t hw_json_int(const hw_json *json, int64_t fallback);
/* Appends the real bytes of a string's contents or of a key: U+0000 becomes a zero byte. */
void hw_json_text_bytes(hw_buf *out, const char *text);

/* Case-sensitive. It takes constant time, except at the top of a borrowed object. */
hw_json *hw_json_get(const hw_json *object, const char *key);
/* Follows keys that dots separate, as in "customer.address.city". */
hw_json *hw_json_get_path(const hw_json *object, const char *path);
/* The member's contents if it is a string, else `fallback`. */
const char *hw_json_get_text(const hw_json *object, const char *key, const char *fallback);
/* Whether an array or object has this string among its values. */
bool hw_json_has_text(const hw_json *container, const char *text);

hw_json *hw_json_first(const hw_json *container);
hw_json *hw_json_next(const hw_json *item);
const char *hw_json_key(const hw_json *member);
size_t hw_json_count(const hw_json *container);
/* Itself and all below it, as hw_json_limits counts them. */
size_t hw_json_count_values(const hw_json *json);
#define HW_JSON_EACH(item, container)                                                              \
    for (hw_json * (item) = hw_json_first(container); (item); (item) = hw_json_next(item))

/* The line where the value, or its key, stood in the source; 0 if it has no source. */
int hw_json_line(const hw_json *json);
void hw_json_set_line(hw_json *json, int line);

/* ---- Building: each returns NULL when out of memory ---- */

hw_json *hw_json_new_null(void);
hw_json *hw_json_new_bool(bool value);
hw_json *hw_json_new_int(int64_t value);
/* value / 10^scale, without trailing zeros. */
hw_json *hw_json_new_fixed(int64_t value, int scale);
/* `digits` must be a JSON number: see hw_decimal_scan(). */
hw_json *hw_json_new_number(const char *digits);
/* NULL gives null. In both, malformed UTF-8 becomes U+FFFD. */
hw_json *hw_json_new_text(const char *text);
hw_json *hw_json_new_bytes(const char *data, size_t size);
/* The same, and leaves the buffer empty. Text is not copied. */
hw_json *hw_json_adopt_bytes(hw_buf *bytes);
/* Takes a string from malloc(), which is NULL if memory ran out. */
hw_json *hw_json_adopt_text(char *text);
hw_json *hw_json_new_array(void);
/* An array of the strings of a list that ends with NULL. */
hw_json *hw_json_new_texts(const char *const *texts);
hw_json *hw_json_new_object(void);
/* An object with the strings of a list as its keys, to look many of them up. */
hw_json *hw_json_set_of(const hw_json *list);
/* Already printed JSON, to be printed again as it is. It cannot be read or compared. */
hw_json *hw_json_new_printed(const char *text);
/* The same, and takes `text`. */
hw_json *hw_json_adopt_printed(char *text);
/* The text of such a value, else NULL. */
const char *hw_json_printed(const hw_json *json);
/* NULL gives null. */
hw_json *hw_json_copy(const hw_json *json);
/* Like a copy that shares its contents with `json`, which must outlive it. Do not change it. */
hw_json *hw_json_borrow(const hw_json *json);

/* Each returns `value`, now owned by the container, or NULL. */
hw_json *hw_json_append(hw_json *array, hw_json *value);
/* Replaces a member of the same key in place. */
hw_json *hw_json_put(hw_json *object, const char *key, hw_json *value);
/* Without the search for that member: for a key that is known to be new. */
hw_json *hw_json_add(hw_json *object, const char *key, hw_json *value);
/* Replaces one item of an array or object, which is freed. */
hw_json *hw_json_replace(hw_json *container, hw_json *item, hw_json *value);

void hw_json_put_text(hw_json *object, const char *key, const char *text);
void hw_json_put_int(hw_json *object, const char *key, int64_t value);
void hw_json_put_bool(hw_json *object, const char *key, bool value);

/* Removes a member and hands it over; NULL if there is none. */
hw_json *hw_json_take(hw_json *object, const char *key);

/* False if an allocation failed anywhere while this tree was built. */
bool hw_json_is_whole(const hw_json *json);
