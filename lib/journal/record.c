#include "journal/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/os/deadline.h"

#define HEX "0123456789abcdef"
#define HASH_DIGITS (sizeof(hw_digest) - 1)
#define SIGNATURE_DIGITS (sizeof(hw_signature) - 1)
/* The members that hw_record_parse() reads all lie within this. */
#define ENVELOPE_BYTES 288

static const char *const envelope[] = { "v",       "seq", "time",   "type",   "prev", "key",
                                        "mac_key", "uid", "run_id", "caller", "mac",  "sig" };

hw_link hw_link_origin(void)
{
    hw_link link = { 0 };
    memset(link.hash.hex, '0', HASH_DIGITS);
    return link;
}

bool hw_link_equal(const hw_link *a, const hw_link *b)
{
    return a->seq == b->seq && strcmp(a->hash.hex, b->hash.hex) == 0;
}

hw_anchor hw_anchor_of(const hw_link *link)
{
    hw_anchor anchor;
    snprintf(anchor.text, sizeof anchor.text, "%" PRId64 ":%s", link->seq, link->hash.hex);
    return anchor;
}

bool hw_link_parse(const char *text, hw_link *out)
{
    char seq[19];
    int end = 0;
    if (sscanf(text, " %18[0-9]:%64[" HEX "] %n", seq, out->hash.hex, &end) != 2)
        return false;
    out->seq = strtoll(seq, NULL, 10);
    return text[end] == '\0' && strlen(out->hash.hex) == HASH_DIGITS;
}

void hw_link_describe(const hw_link *link, hw_json *object)
{
    hw_json_put_int(object, "seq", link->seq);
    hw_json_put_text(object, "hash", link->hash.hex);
    hw_json_put_text(object, "anchor", hw_anchor_of(link).text);
}

static bool needs_seal(const char *type)
{
    /* No run's end follows what an operator does, so those records seal themselves. */
    static const char *const sealed[] = { "run_end", "recovery", "pause",      "unpause", "backup",
                                          "restore", "erase",    "checkpoint", "resolved" };
    for (size_t i = 0; i < HW_COUNT(sealed); i++)
        if (strcmp(type, sealed[i]) == 0)
            return true;
    return false;
}

/* ---- Writing ---- */

/* Appends an object's members, each after a comma. */
static void add_members(hw_buf *out, const hw_json *object)
{
    out->failed |= object && !hw_json_is_whole(object);
    if (!hw_json_first(object))
        return;
    size_t brace = out->size;
    hw_json_write(out, object);
    if (out->failed)
        return;
    out->data[brace] = ',';
    hw_buf_resize(out, out->size - 1);
}

char *hw_record_origin(const char *run_id, const char *caller)
{
    HW_AUTO(hw_json) *members = hw_json_new_object();
    HW_AUTO_BUF hw_buf text = { .failed = !members };
    hw_json_put_text(members, "run_id", run_id);
    hw_json_put_text(members, "caller", caller);
    add_members(&text, members);
    return hw_buf_take(&text);
}

static void add_fields(hw_buf *line, const hw_json *fields)
{
    HW_AUTO(hw_json) *rest = NULL;
    for (size_t i = 0; i < HW_COUNT(envelope); i++) {
        if (!hw_json_get(fields, envelope[i]))
            continue;
        if (!rest)
            rest = hw_json_copy(fields);
        line->failed |= !rest;
        hw_json_free(hw_json_take(rest, envelope[i]));
    }
    add_members(line, rest ? rest : fields);
}

static int add_proof(hw_buf *text, const char *opening, const char *hex, hw_error *err)
{
    hw_buf_add_text(text, opening);
    hw_buf_add_text(text, hex);
    hw_buf_add_char(text, '"');
    return text->failed ? hw_fail_memory(err) : 0;
}

int hw_text_add_mac(hw_buf *text, const hw_keys *keys, hw_error *err)
{
    hw_digest mac;
    int rc = hw_keys_mac(keys, hw_buf_text(text), text->size, &mac, err);
    return rc < 0 ? rc : add_proof(text, HW_MAC_OPENING, mac.hex, err);
}

int hw_text_add_seal(hw_buf *text, const hw_keys *keys, hw_error *err)
{
    hw_signature signature;
    int rc = hw_keys_sign(keys, hw_buf_text(text), text->size, &signature, err);
    return rc < 0 ? rc : add_proof(text, HW_SIG_OPENING, signature.hex, err);
}

int hw_record_format(const hw_journal_entry *entry, const hw_link *last, const hw_keys *keys,
                     hw_buf *line, hw_error *err)
{
    size_t length = strspn(entry->type, "abcdefghijklmnopqrstuvwxyz_");
    if (length == 0 || length >= sizeof((hw_record){ 0 }.type) || entry->type[length] ||
        (entry->fields && !hw_json_is(entry->fields, HW_JSON_OBJECT)))
        return hw_fail(err, -EINVAL, "a record needs a lower-case type and an object of fields");
    if (hw_json_count_values(entry->fields) > HW_JSON_MAX_VALUES - HW_COUNT(envelope))
        return hw_fail(err, -E2BIG, "a record cannot hold more than %d values", HW_JSON_MAX_VALUES);

    (void)hw_buf_reserve(line, 4 * ENVELOPE_BYTES);
    hw_buf_printf(line,
                  "{\"v\":%d,\"seq\":%" PRId64 ",\"time\":\"%s\",\"type\":\"%s\",\"prev\":\"%s\","
                  "\"key\":\"%s\",\"mac_key\":\"%s\",\"uid\":%u%s",
                  HW_JOURNAL_VERSION, last->seq + 1, hw_timestamp_of(hw_wall_ms()).text,
                  entry->type, last->hash.hex, hw_keys_signing_id(keys), hw_keys_mac_id(keys),
                  geteuid(), entry->origin);
    add_fields(line, entry->fields);
    if (memchr(hw_buf_text(line), '\n', line->size))
        return hw_fail(err, -EINVAL, "a record cannot span lines");

    int rc = hw_text_add_mac(line, keys, err);
    if (rc == 0 && needs_seal(entry->type))
        rc = hw_text_add_seal(line, keys, err);
    hw_buf_add_char(line, '}');
    if (rc == 0 && line->size > HW_MAX_LINE_BYTES)
        return hw_fail(err, -E2BIG, "a record cannot be larger than %" PRId64 " MiB",
                       HW_MAX_LINE_BYTES >> 20);
    return rc == 0 && line->failed ? hw_fail_memory(err) : rc;
}

/* ---- Reading ---- */

static bool parse_start(const char *line, size_t size, hw_record *out)
{
    char start[ENVELOPE_BYTES] = "";
    memcpy(start, line, MIN(size, sizeof start - 1));
    char seq[19];
    int end = 0;
    (void)sscanf(start,
                 "{\"v\":1,\"seq\":%18[0-9],\"time\":\"%*[^\"]\",\"type\":\"%31[a-z_]\","
                 "\"prev\":\"%64[" HEX "]\",\"key\":\"%16[" HEX "]\",\"mac_key\":\"%16[" HEX
                 "]\",%n",
                 seq, out->type, out->prev.hex, out->key.hex, out->mac_key.hex, &end);
    if (end > 0)
        out->link.seq = strtoll(seq, NULL, 10);
    return end > 0;
}

/* Where the member starts, if it is the last thing before `end`; else 0. */
static size_t find_proof(const char *line, size_t end, const char *opening, size_t digits)
{
    size_t size = strlen(opening) + digits + 1;
    if (end <= size || line[end - 1] != '"')
        return 0;
    return memcmp(line + end - size, opening, strlen(opening)) == 0 ? end - size : 0;
}

static bool parse_end(const char *line, size_t size, hw_record *out)
{
    size_t end = size - 1;
    if (line[end] != '}')
        return false;
    if (needs_seal(out->type))
        end = out->sig_at = find_proof(line, end, HW_SIG_OPENING, SIGNATURE_DIGITS);
    out->mac_at = find_proof(line, end, HW_MAC_OPENING, HASH_DIGITS);
    return out->mac_at > 0;
}

int hw_record_parse(const char *line, size_t size, hw_record *out, hw_error *err)
{
    *out = (hw_record){ .line = line };
    int rc = hw_sha256(line, size, &out->link.hash, err);
    if (rc < 0)
        return rc;
    return parse_start(line, size, out) && parse_end(line, size, out) ? 0 : -EBADMSG;
}

bool hw_record_is(const hw_record *record, const char *type)
{
    return strcmp(record->type, type) == 0;
}

bool hw_record_follows(const hw_record *record, const hw_link *link)
{
    return record->link.seq == link->seq + 1 && strcmp(record->prev.hex, link->hash.hex) == 0;
}

hw_proof hw_record_check_mac(const hw_record *record, const hw_keys *keys)
{
    return hw_keys_check_mac(keys, record->mac_key.hex, record->line, record->mac_at,
                             record->line + record->mac_at + strlen(HW_MAC_OPENING));
}

hw_proof hw_record_check_seal(const hw_record *record, const hw_keys *keys)
{
    if (!record->sig_at)
        return HW_PROOF_NO_KEY;
    return hw_keys_check_signature(keys, record->key.hex, record->line, record->sig_at,
                                   record->line + record->sig_at + strlen(HW_SIG_OPENING));
}
