#include "redact/unpacker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "redact/decoder.h"

/* Holds the header of a Parquet page, whose writers leave out statistics of over 4 KiB. */
#define LOOKAHEAD ((size_t)16 << 10)
#define BUFFER_SIZE (8 * LOOKAHEAD)

#define STARTS_WITH(bytes, magic) starts_with(bytes, magic, sizeof(magic) - 1)

/* So many bytes that pass unchanged, and then a compressed stream, if it has a codec. */
typedef struct part {
    uint64_t plain;
    hw_codec codec;
} part;

/* Says whether a part begins here. */
typedef bool part_finder(hw_bytes here, part *found);

struct hw_unpacker {
    hw_unpacker_source *source; /* NULL at its end */
    void *context;
    part_finder *find;
    hw_decoder *decoder;
    part part;
    hw_bytes in;
    uint8_t buffer[BUFFER_SIZE];
};

static size_t size_of(hw_bytes bytes)
{
    return (size_t)(bytes.end - bytes.at);
}

static size_t smaller(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

static bool starts_with(hw_bytes bytes, const char *magic, size_t size)
{
    return size_of(bytes) >= size && memcmp(bytes.at, magic, size) == 0;
}

static bool find_pdf_stream(hw_bytes here, part *found)
{
    size_t size = STARTS_WITH(here, "stream\n") ? 7 : STARTS_WITH(here, "stream\r\n") ? 8 : 0;
    if (size == 0 || size_of(here) < size + 2)
        return false;
    const uint8_t *zlib_header = here.at + size;
    *found = (part){ size, HW_CODEC_DEFLATE };
    return (zlib_header[0] & 0x8f) == 8 && (zlib_header[0] * 256 + zlib_header[1]) % 31 == 0;
}

/* ---- Parquet, whose page headers are structs in Thrift's compact protocol ---- */

enum {
    STOP = 0,
    LAST_BOOLEAN = 2,
    I32 = 5,
    I64 = 6,
    BINARY = 8,
    STRUCT = 12
};
enum {
    FULL_SIZE = 2,
    STORED_SIZE = 3,
    PAGE_V2 = 8,
    V2_DEFINITIONS = 5,
    V2_REPETITIONS = 6
};
#define MOST_FIELDS 64
#define DEEPEST_STRUCT 3

typedef struct page {
    uint64_t size, stored_size;
    uint64_t levels_size; /* counted in both, and never compressed */
} page;

static bool take_page_header(hw_bytes *in, page *out)
{
    unsigned ids[DEEPEST_STRUCT] = { 0 };
    int depth = 0;
    bool has_struct = false;
    for (int i = 0; i < MOST_FIELDS && in->at < in->end; i++) {
        unsigned type = *in->at & 0x0fU;
        unsigned id = ids[depth] += *in->at++ >> 4;
        uint64_t number =
            type == I32 || type == I64 || type == BINARY ? hw_bytes_take_varint(in) : 0;
        uint64_t size = (uint32_t)number >> 1; /* the low bit is the sign */
        if (type == STOP && depth-- == 0)
            return has_struct;
        if (type == STRUCT && depth + 1 < DEEPEST_STRUCT) {
            ids[++depth] = 0;
            has_struct = true;
        } else if (type == BINARY && number <= size_of(*in)) {
            in->at += number;
        } else if (type == I32 && depth == 0 && (id == FULL_SIZE || id == STORED_SIZE)) {
            *(id == FULL_SIZE ? &out->size : &out->stored_size) = size;
        } else if (type == I32 && depth == 1 && ids[0] == PAGE_V2) {
            out->levels_size += id == V2_DEFINITIONS || id == V2_REPETITIONS ? size : 0;
        } else if (type > LAST_BOOLEAN && type != I32 && type != I64) {
            return false;
        }
    }
    return false;
}

static bool find_parquet_page(hw_bytes here, part *found)
{
    /* Its first two fields: one of three types, and its size. */
    if (!STARTS_WITH(here, "\x15\x00\x15") && !STARTS_WITH(here, "\x15\x04\x15") &&
        !STARTS_WITH(here, "\x15\x06\x15"))
        return false;
    hw_bytes rest = here;
    page header = { 0 };
    if (!take_page_header(&rest, &header) || header.levels_size > header.size)
        return false;
    uint64_t header_size = (uint64_t)(rest.at - here.at);
    *found = (part){ header_size + header.levels_size, HW_CODEC_NONE };
    /* Only the file's footer names the codec, but each stream starts in its own way. */
    rest.at += smaller(header.levels_size, size_of(rest));
    if (STARTS_WITH(rest, "\x28\xb5\x2f\xfd"))
        found->codec = HW_CODEC_ZSTD;
    else if (STARTS_WITH(rest, "\x1f\x8b\x08"))
        found->codec = HW_CODEC_DEFLATE;
    else if (hw_bytes_take_varint(&rest) == header.size - header.levels_size)
        found->codec = HW_CODEC_SNAPPY;
    else
        found->plain = header_size + header.stored_size;
    return true;
}

/* ---- Reading ---- */

static void fill(hw_unpacker *u)
{
    size_t size = size_of(u->in);
    if (!u->source || size > BUFFER_SIZE / 2)
        return;
    memmove(u->buffer, u->in.at, size);
    while (u->source && size < BUFFER_SIZE) {
        ssize_t got = u->source(u->context, u->buffer + size, BUFFER_SIZE - size);
        if (got > 0)
            size += (size_t)got;
        else
            u->source = NULL;
    }
    u->in = (hw_bytes){ u->buffer, u->buffer + size };
}

static part next_part(const hw_unpacker *u)
{
    size_t searched = size_of(u->in) - (u->source ? LOOKAHEAD : 0);
    part found;
    for (size_t i = 0; u->find && i < searched; i++)
        if (u->find((hw_bytes){ u->in.at + i, u->in.end }, &found))
            return (part){ i + found.plain, found.codec };
    return (part){ searched, HW_CODEC_NONE };
}

ssize_t hw_unpacker_read(hw_unpacker *unpacker, void *out, size_t room)
{
    hw_unpacker *u = unpacker;
    for (;;) {
        fill(u);
        const uint8_t *start = u->in.at;
        if (u->decoder) {
            size_t size = hw_decoder_read(u->decoder, &u->in, out, room);
            if (size > 0)
                return (ssize_t)size;
            if (u->in.at == start) {
                hw_decoder_free(u->decoder);
                u->decoder = NULL;
            }
        } else if (size_of(u->in) == 0) {
            return 0;
        } else if (u->part.plain > 0) {
            size_t size = smaller(u->part.plain, smaller(room, size_of(u->in)));
            memcpy(out, start, size);
            u->in.at += size;
            u->part.plain -= size;
            return (ssize_t)size;
        } else if (u->part.codec == HW_CODEC_NONE) {
            u->part = next_part(u);
        } else {
            if (!(u->decoder = hw_decoder_new(u->part.codec)))
                return -ENOMEM;
            u->part.codec = HW_CODEC_NONE;
        }
    }
}

hw_unpacker *hw_unpacker_new(hw_unpacker_source *source, void *context)
{
    hw_unpacker *u = calloc(1, sizeof *u);
    if (!u)
        return NULL;
    u->source = source;
    u->context = context;
    u->in = (hw_bytes){ u->buffer, u->buffer };
    fill(u);
    if (STARTS_WITH(u->in, "%PDF-"))
        u->find = find_pdf_stream;
    else if (STARTS_WITH(u->in, "PAR1"))
        u->find = find_parquet_page;
    else if (STARTS_WITH(u->in, "\3757zXZ\0"))
        u->part.codec = HW_CODEC_XZ;
    return u;
}

bool hw_unpacker_expands(const hw_unpacker *unpacker)
{
    return unpacker->find || unpacker->part.codec != HW_CODEC_NONE;
}

void hw_unpacker_free(hw_unpacker *unpacker)
{
    if (unpacker)
        hw_decoder_free(unpacker->decoder);
    free(unpacker);
}
