#include "gate/policy/words.h"

#include <string.h>

#include "base/c_locale.h"
#include "base/cleanup.h"

#define SPACE " \t\r\n\v\f"
#define LONGEST_NAME 2048
#define LONGEST_PHRASE 200
/* More than a year, a postcode or a price has. */
#define DIGITS_OF_AN_ID 7

typedef struct word {
    const char *start;
    size_t size;
} word;

/* Start from { text }. */
static bool next_word(word *w)
{
    w->start += w->size;
    w->start += strspn(w->start, SPACE);
    w->size = strcspn(w->start, SPACE);
    return w->size > 0;
}

static const struct {
    const char *open, *close;
    bool quotes;
} marks[] = {
    { "\"", "\"", true }, { "'", "'", true },   { "`", "`", true },   { "“", "”", true },
    { "‘", "’", true },   { "«", "»", true },   { "(", ")", false },  { "[", "]", false },
    { "{", "}", false },  { "<", ">", false },  { NULL, ".", false }, { NULL, ",", false },
    { NULL, ";", false }, { NULL, ":", false }, { NULL, "!", false }, { NULL, "?", false },
};

static bool drop_start(word *w, const char *mark)
{
    size_t size = strlen(mark ?: "");
    if (!mark || size > w->size || memcmp(w->start, mark, size) != 0)
        return false;
    *w = (word){ w->start + size, w->size - size };
    return true;
}

static bool drop_end(word *w, const char *mark)
{
    size_t size = strlen(mark);
    if (size > w->size || memcmp(w->start + w->size - size, mark, size) != 0)
        return false;
    w->size -= size;
    return true;
}

static word without_punctuation(word w)
{
    for (size_t before = SIZE_MAX; before != w.size;) {
        before = w.size;
        for (size_t i = 0; i < HW_COUNT(marks); i++) {
            (void)drop_start(&w, marks[i].open);
            (void)drop_end(&w, marks[i].close);
        }
    }
    return w;
}

/* ---- The task ---- */

typedef struct census {
    size_t letters, digits;
    size_t joints; /* as in an address, a file's name or an identifier */
} census;

static census take_census(word w)
{
    census c = { 0 };
    for (size_t i = 0; i < w.size; i++) {
        char lower = hw_ascii_lower(w.start[i]);
        c.letters += (lower >= 'a' && lower <= 'z') || (unsigned char)lower >= 0xC3;
        c.digits += lower >= '0' && lower <= '9';
        c.joints += strchr("@._#", lower) || (lower == '/' && i == 0);
    }
    return c;
}

/* Such as 13th, 5pm, 10:30am or 2.5kg. */
static bool is_quantity(word w)
{
    size_t number = strspn(w.start, "0123456789.,:");
    return number > 0 && number < w.size && w.size - number <= 2 &&
           take_census((word){ w.start + number, w.size - number }).digits == 0;
}

static bool is_distinctive(word w)
{
    census c = take_census(w);
    if (c.letters == 0 || is_quantity(w))
        return c.digits >= DIGITS_OF_AN_ID;
    return c.digits > 0 ? w.size >= 3 : c.joints > 0 && c.letters >= 3;
}

/* The phrase that a quotation mark at the start of `w` opens, or an empty one. */
static word phrase_at(word w)
{
    (void)drop_start(&w, "(");
    for (size_t i = 0; i < HW_COUNT(marks) && marks[i].quotes; i++) {
        if (!drop_start(&w, marks[i].open))
            continue;
        size_t size = strlen(marks[i].close);
        for (size_t at = 0; at <= LONGEST_PHRASE && w.start[at] && w.start[at] != '\n'; at++)
            /* An apostrophe within a word closes nothing. */
            if (strncmp(w.start + at, marks[i].close, size) == 0 &&
                strchr(SPACE ".,;:!?)", w.start[at + size]) &&
                strchr(SPACE ".,;:!?)", w.start[at + size + (w.start[at + size] == '.')]))
                return (word){ w.start, at };
        break;
    }
    return (word){ w.start, 0 };
}

static void add_name(hw_json *names, word w)
{
    HW_AUTO_FREE char *name = w.size <= LONGEST_NAME ? strndup(w.start, w.size) : NULL;
    if (name)
        hw_json_put_bool(names, name, true);
}

hw_json *hw_task_names(const char *task)
{
    hw_json *names = hw_json_new_object();
    for (word w = { task ?: "", 0 }; next_word(&w);) {
        word bare = without_punctuation(w);
        word phrase = phrase_at(w);
        if (is_distinctive(bare))
            add_name(names, bare);
        if (phrase.size >= 3 && take_census(phrase).letters > 0)
            add_name(names, phrase);
    }
    return names;
}

static bool has_word(const hw_json *names, word w)
{
    HW_AUTO_FREE char *name = w.size <= LONGEST_NAME ? strndup(w.start, w.size) : NULL;
    return name && hw_json_get(names, name);
}

/* People leave the scheme out. Without the www, notes.zip could be a file as well as a host. */
static bool is_named(const hw_json *names, word w)
{
    if (has_word(names, w))
        return true;
    return (drop_start(&w, "https://") || drop_start(&w, "http://")) &&
           strncmp(w.start, "www.", 4) == 0 && has_word(names, w);
}

bool hw_task_has_name(const hw_json *names, const char *value)
{
    return is_named(names, (word){ value, strlen(value) });
}

/* ---- Links ---- */

/*
 * Mail and chat programs link a bare host under any top-level domain, and there are new ones every
 * year. So whatever looks like a host counts, but for endings that are known to be none.
 */
static const char link_pattern[] =
    "(?i)://|^\\W*//\\w|\\bwww\\.|\\]\\(|\\b(?:href|src|srcset|action)=|\\burl\\("
    "|\\b(?:mailto|javascript|https?|tel|sms):\\S|\\bdata:\\w+/"
    "|\\b\\d{1,3}(?:\\.\\d{1,3}){3}\\b"
    "|\\\\\\\\\\w"
    /* Other ways to spell a dot or a slash: a character reference, a look-alike, a hidden mark. */
    "|&(?:colon|period|sol);|&#(?!(?:3[489]|x2[267]|8217);)"
    "|[\\d\\p{Latin}\\p{Cyrillic}\\p{Greek}][。．｡․﹒][\\p{Latin}\\p{Cyrillic}\\p{Greek}]{2}"
    "|\\.\\p{L}?\\p{Cf}+\\p{L}|\\p{Cf}\\.\\p{L}"
    /* A mail address is passed over, both after its @ and before. */
    "|\\w@[\\p{L}\\p{N}.-]++(?![/?#:]\\S)(*SKIP)(*FAIL)"
    "|[\\p{L}\\p{N}]\\.(?!(?:txt|pdf|csv|tsv|docx?|xlsx?|pptx?|odt|ods|rtf|json|ya?ml|xml|html?"
    "|png|jpe?g|gif|svg|log|ics|eml)\\b)\\p{L}{2}(?![\\w.+-]{0,64}+@\\w)";

int hw_link_pattern_new(hw_pattern **out, hw_error *err)
{
    return hw_pattern_compile(link_pattern, out, err);
}

/* Spares most words the pattern. A stop at a word's end starts no link. */
static bool may_be_link(word w)
{
    for (size_t i = 0; i < w.size; i++)
        if (strchr(i + 1 < w.size ? ".:/(=&\\\xE2\xE3\xEF" : "(=", w.start[i]))
            return true;
    return false;
}

bool hw_text_has_link(const hw_pattern *links, const char *text, const hw_json *names)
{
    for (word w = { text, 0 }; next_word(&w);) {
        hw_search search = { .pattern = links, .text = w.start, .size = w.size };
        if (may_be_link(w) && hw_search_next(&search) != HW_MATCH_NONE &&
            !is_named(names, without_punctuation(w)))
            return true;
    }
    return false;
}
