#include "redact/decoder.h"

#include <lzma.h>
#include <stdbool.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* As zstd's own limit, and twice what `xz -9` needs. */
#define XZ_MEMORY ((uint64_t)128 << 20)
#define ZLIB_OR_GZIP (MAX_WBITS + 32)
/* Its encoders work in blocks of this size, and refer back no further. */
#define SNAPPY_HISTORY ((size_t)64 << 10)
#define SNAPPY_LONGEST_TAG 5

/* Snappy's library takes only whole buffers, whose size a file would choose. */
typedef struct snappy {
    uint64_t size, done;
    uint64_t run, distance; /* what is left of an element; a literal has no distance */
    uint8_t history[SNAPPY_HISTORY];
} snappy;

struct hw_decoder {
    hw_codec codec;
    bool has_ended;
    union {
        snappy snappy;
        z_stream zlib;
        lzma_stream xz;
        ZSTD_DStream *zstd;
    };
};

uint64_t hw_bytes_take_varint(hw_bytes *bytes)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        value |= (uint64_t)(*bytes->at & 0x7f) << shift;
        if (*bytes->at++ < 0x80)
            return value;
    }
    return UINT64_MAX;
}

static uint64_t take_little_endian(hw_bytes *in, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)*in->at++ << (8 * i);
    return value;
}

/* False if it refers to what is not there. */
static bool take_element(snappy *s, hw_bytes *in)
{
    unsigned kind = *in->at & 3U;
    unsigned rest = *in->at++ >> 2;
    if (kind == 0) {
        s->run = 1 + (rest < 60 ? rest : take_little_endian(in, rest - 59));
        s->distance = 0;
        return true;
    }
    s->run = kind == 1 ? 4 + (rest & 7) : 1 + rest;
    s->distance = take_little_endian(in, 1U << (kind - 1)) | (kind == 1 ? (rest >> 3) << 8 : 0);
    return s->distance > 0 && s->distance <= s->done && s->distance <= SNAPPY_HISTORY;
}

static size_t read_snappy(hw_decoder *decoder, hw_bytes *in, uint8_t *out, size_t room)
{
    snappy *s = &decoder->snappy;
    s->size = s->size ?: hw_bytes_take_varint(in);
    size_t size = 0;
    while (size < room && s->done < s->size && in->end - in->at >= SNAPPY_LONGEST_TAG) {
        if (s->run == 0) {
            if ((decoder->has_ended = !take_element(s, in)))
                break;
            continue;
        }
        out[size] = s->distance ? s->history[(s->done - s->distance) % SNAPPY_HISTORY] : *in->at++;
        s->history[s->done++ % SNAPPY_HISTORY] = out[size++];
        s->run--;
    }
    decoder->has_ended |= s->done == s->size;
    return size;
}

static size_t read_deflate(hw_decoder *decoder, hw_bytes *in, void *out, size_t room)
{
    z_stream *stream = &decoder->zlib;
    stream->next_in = in->at;
    stream->avail_in = (uInt)(in->end - in->at);
    stream->next_out = out;
    stream->avail_out = (uInt)room;
    decoder->has_ended = inflate(stream, Z_NO_FLUSH) != Z_OK;
    in->at = stream->next_in;
    return room - stream->avail_out;
}

static size_t read_xz(hw_decoder *decoder, hw_bytes *in, void *out, size_t room)
{
    lzma_stream *stream = &decoder->xz;
    stream->next_in = in->at;
    stream->avail_in = (size_t)(in->end - in->at);
    stream->next_out = out;
    stream->avail_out = room;
    decoder->has_ended = lzma_code(stream, LZMA_RUN) != LZMA_OK;
    in->at = stream->next_in;
    return room - stream->avail_out;
}

static size_t read_zstd(hw_decoder *decoder, hw_bytes *in, void *out, size_t room)
{
    ZSTD_inBuffer source = { in->at, (size_t)(in->end - in->at), 0 };
    ZSTD_outBuffer target = { out, room, 0 };
    size_t hint = ZSTD_decompressStream(decoder->zstd, &target, &source);
    decoder->has_ended = hint == 0 || ZSTD_isError(hint);
    in->at += source.pos;
    return target.pos;
}

size_t hw_decoder_read(hw_decoder *decoder, hw_bytes *in, void *out, size_t room)
{
    switch (decoder->has_ended ? HW_CODEC_NONE : decoder->codec) {
    case HW_CODEC_DEFLATE:
        return read_deflate(decoder, in, out, room);
    case HW_CODEC_SNAPPY:
        return read_snappy(decoder, in, out, room);
    case HW_CODEC_XZ:
        return read_xz(decoder, in, out, room);
    case HW_CODEC_ZSTD:
        return read_zstd(decoder, in, out, room);
    default:
        return 0;
    }
}

hw_decoder *hw_decoder_new(hw_codec codec)
{
    hw_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->codec = codec;
    if ((codec == HW_CODEC_DEFLATE && inflateInit2(&decoder->zlib, ZLIB_OR_GZIP) != Z_OK) ||
        (codec == HW_CODEC_XZ &&
         lzma_stream_decoder(&decoder->xz, XZ_MEMORY, LZMA_CONCATENATED) != LZMA_OK) ||
        (codec == HW_CODEC_ZSTD && !(decoder->zstd = ZSTD_createDStream()))) {
        free(decoder);
        return NULL;
    }
    return decoder;
}

void hw_decoder_free(hw_decoder *decoder)
{
    hw_codec codec = decoder ? decoder->codec : HW_CODEC_NONE;
    if (codec == HW_CODEC_DEFLATE)
        (void)inflateEnd(&decoder->zlib);
    else if (codec == HW_CODEC_XZ)
        lzma_end(&decoder->xz);
    else if (codec == HW_CODEC_ZSTD)
        (void)ZSTD_freeDStream(decoder->zstd);
    free(decoder);
}
