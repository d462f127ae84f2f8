/* Decompresses one stream at a time, in bounded memory, and stops exactly at its end. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum hw_codec {
    HW_CODEC_NONE,
    HW_CODEC_DEFLATE, /* under a zlib or gzip header */
    HW_CODEC_SNAPPY,
    HW_CODEC_XZ,
    HW_CODEC_ZSTD,
} hw_codec;

typedef struct hw_bytes {
    const uint8_t *at, *end;
} hw_bytes;

/* Takes a base-128 number from the front. UINT64_MAX if there is none. */
uint64_t hw_bytes_take_varint(hw_bytes *bytes);

typedef struct hw_decoder hw_decoder;

/* NULL when out of memory. */
hw_decoder *hw_decoder_new(hw_codec codec);
void hw_decoder_free(hw_decoder *decoder);

/*
 * Takes from the front of `in`, and returns how much it wrote. If it does neither, the stream has
 * ended or is damaged, or it needs more than the few bytes that are left.
 */
size_t hw_decoder_read(hw_decoder *decoder, hw_bytes *in, void *out, size_t room);
