/* Each message is described once, field by field, to a writer that knows both encodings. */
#include "trace/otlp/encode.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/json/decimal.h"

/* The numbers and names are those of opentelemetry/proto/{trace,common,resource}/v1. */
typedef struct field {
    unsigned number;
    const char *name; /* NULL for an item of a list */
} field;

#define FIELD(number, name) ((field){ number, name })
#define ITEM(number) ((field){ number, NULL })

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};
enum {
    STATUS_ERROR = 2,
    FLAG_SAMPLED = 1,
    FLAG_KNOWS_REMOTE = 0x100,
    FLAG_REMOTE = 0x200
};

/* ---- The writer ---- */

/* In JSON every value is followed by a comma, and the last in a container is taken back. */
typedef struct writer {
    hw_buf *out;
    bool as_json;
} writer;

static size_t make_varint(char bytes[static 10], uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (char)(value | 0x80);
    bytes[size++] = (char)value;
    return size;
}

static void add_varint(hw_buf *out, uint64_t value)
{
    char bytes[10];
    hw_buf_add(out, bytes, make_varint(bytes, value));
}

static void begin_field(writer w, field f, unsigned wire_type)
{
    if (!w.as_json)
        add_varint(w.out, f.number << 3 | wire_type);
    else if (f.name)
        hw_buf_printf(w.out, "\"%s\":", f.name);
}

static void close_json(writer w, const char *closing)
{
    if (w.out->size > 0 && w.out->data[w.out->size - 1] == ',')
        hw_buf_resize(w.out, w.out->size - 1);
    hw_buf_add_text(w.out, closing);
}

/* Returns where its contents start, for end_message(). */
static size_t begin_message(writer w, field f)
{
    begin_field(w, f, WIRE_BYTES);
    if (w.as_json)
        hw_buf_add_char(w.out, '{');
    return w.out->size;
}

/* Protobuf has the size in front. */
static void end_message(writer w, size_t start)
{
    if (w.as_json) {
        close_json(w, "},");
        return;
    }
    char prefix[10];
    size_t size = w.out->size - start;
    size_t prefix_size = make_varint(prefix, size);
    hw_buf_add(w.out, prefix, prefix_size);
    if (w.out->failed)
        return;
    memmove(w.out->data + start + prefix_size, w.out->data + start, size);
    memcpy(w.out->data + start, prefix, prefix_size);
}

/* Protobuf just repeats the field. */
static void begin_list(writer w, const char *name)
{
    if (w.as_json)
        hw_buf_printf(w.out, "\"%s\":[", name);
}

static void end_list(writer w)
{
    if (w.as_json)
        close_json(w, "],");
}

/* `text` is as a JSON string holds it. */
static void write_text(writer w, field f, const char *text)
{
    if (w.as_json) {
        HW_AUTO(hw_json) *string = hw_json_new_text(text);
        begin_field(w, f, WIRE_BYTES);
        hw_json_write(w.out, string);
        hw_buf_add_char(w.out, ',');
        return;
    }
    size_t start = begin_message(w, f);
    hw_json_text_bytes(w.out, text);
    end_message(w, start);
}

/* OTLP's JSON has ids in hexadecimal, where protobuf's own would have base64. */
static void write_id(writer w, field f, const char *digits, int count)
{
    begin_field(w, f, WIRE_BYTES);
    if (w.as_json) {
        hw_buf_printf(w.out, "\"%.*s\",", count, digits);
        return;
    }
    add_varint(w.out, (uint64_t)count / 2);
    for (int i = 0; i < count; i += 2)
        hw_buf_add_char(w.out, (char)strtol((char[]){ digits[i], digits[i + 1], '\0' }, NULL, 16));
}

/* `spelling` is its JSON, or NULL for its digits. */
static void write_bits(writer w, field f, unsigned wire_type, uint64_t bits, const char *spelling)
{
    uint64_t little = htole64(bits);
    begin_field(w, f, wire_type);
    if (w.as_json && spelling)
        hw_buf_printf(w.out, "%s,", spelling);
    else if (w.as_json)
        hw_buf_printf(w.out, "%" PRIu64 ",", bits);
    else if (wire_type == WIRE_VARINT)
        add_varint(w.out, bits);
    else
        hw_buf_add(w.out, &little, wire_type == WIRE_FIXED64 ? 8 : 4);
}

/* In JSON it is a string, since a reader might round a number. */
static void write_int64(writer w, field f, unsigned wire_type, int64_t value)
{
    char spelling[24];
    (void)snprintf(spelling, sizeof spelling, "\"%" PRId64 "\"", value);
    write_bits(w, f, wire_type, (uint64_t)value, spelling);
}

/* ---- The messages ---- */

static uint64_t bits_of_double(const char *digits)
{
    int64_t billionths = 0;
    (void)hw_decimal_to_fixed(digits, 9, &billionths);
    union {
        double value;
        uint64_t bits;
    } number = { (double)billionths / 1e9 };
    return number.bits;
}

static void write_any_value(writer w, field f, const hw_json *value)
{
    size_t start = begin_message(w, f);
    const char *digits = hw_json_digits(value);
    if (hw_json_text(value)) {
        write_text(w, FIELD(1, "stringValue"), hw_json_text(value));
    } else if (hw_json_is(value, HW_JSON_BOOLEAN)) {
        write_bits(w, FIELD(2, "boolValue"), WIRE_VARINT, hw_json_is_true(value),
                   hw_json_scalar_text(value));
    } else if (digits && strchr(digits, '.')) {
        write_bits(w, FIELD(4, "doubleValue"), WIRE_FIXED64, bits_of_double(digits), digits);
    } else if (digits) {
        write_int64(w, FIELD(3, "intValue"), WIRE_VARINT, hw_json_int(value, 0));
    } else {
        size_t array = begin_message(w, FIELD(5, "arrayValue"));
        begin_list(w, "values");
        HW_JSON_EACH (item, value)
            write_any_value(w, ITEM(1), item);
        end_list(w);
        end_message(w, array);
    }
    end_message(w, start);
}

static void write_attributes(writer w, unsigned number, const hw_json *attributes)
{
    begin_list(w, "attributes");
    HW_JSON_EACH (attribute, attributes) {
        size_t start = begin_message(w, ITEM(number));
        write_text(w, FIELD(1, "key"), hw_json_key(attribute));
        write_any_value(w, FIELD(2, "value"), attribute);
        end_message(w, start);
    }
    end_list(w);
}

/* A span and a link both start so. */
static void write_context(writer w, const hw_trace_context *context)
{
    write_id(w, FIELD(1, "traceId"), context->traceparent + HW_TRACE_ID_AT, HW_TRACE_ID_DIGITS);
    write_id(w, FIELD(2, "spanId"), context->traceparent + HW_SPAN_ID_AT, HW_SPAN_ID_DIGITS);
    if (context->tracestate[0])
        write_text(w, FIELD(3, "traceState"), context->tracestate);
}

static void write_link(writer w, const hw_trace_context *link)
{
    begin_list(w, "links");
    size_t start = begin_message(w, ITEM(13));
    write_context(w, link);
    end_message(w, start);
    end_list(w);
}

static void write_failure(writer w, const char *message)
{
    size_t start = begin_message(w, FIELD(15, "status"));
    if (message)
        write_text(w, FIELD(2, "message"), message);
    write_bits(w, FIELD(3, "code"), WIRE_VARINT, STATUS_ERROR, NULL);
    end_message(w, start);
}

void hw_otlp_encode_span(hw_buf *spans, const hw_span_record *span, bool as_json)
{
    writer w = { spans, as_json };
    size_t start = begin_message(w, ITEM(2));
    write_context(w, &span->context);
    if (hw_trace_context_is_set(&span->parent))
        write_id(w, FIELD(4, "parentSpanId"), span->parent.traceparent + HW_SPAN_ID_AT,
                 HW_SPAN_ID_DIGITS);
    write_text(w, FIELD(5, "name"), span->name);
    write_bits(w, FIELD(6, "kind"), WIRE_VARINT, span->kind, NULL);
    write_int64(w, FIELD(7, "startTimeUnixNano"), WIRE_FIXED64, span->start_ns);
    write_int64(w, FIELD(8, "endTimeUnixNano"), WIRE_FIXED64, span->end_ns);
    write_attributes(w, 9, span->attributes);
    if (hw_trace_context_is_set(&span->link))
        write_link(w, &span->link);
    if (span->has_failed)
        write_failure(w, span->failure);
    write_bits(w, FIELD(16, "flags"), WIRE_FIXED32,
               FLAG_SAMPLED | FLAG_KNOWS_REMOTE | (span->has_remote_parent ? FLAG_REMOTE : 0),
               NULL);
    end_message(w, start);
}

static void write_scope_spans(writer w, const hw_buf *spans)
{
    size_t start = begin_message(w, ITEM(2));
    size_t scope = begin_message(w, FIELD(1, "scope"));
    write_text(w, FIELD(1, "name"), "hatchway");
    write_text(w, FIELD(2, "version"), HW_VERSION);
    end_message(w, scope);
    begin_list(w, "spans");
    hw_buf_add(w.out, hw_buf_text(spans), spans->size);
    end_list(w);
    end_message(w, start);
}

void hw_otlp_encode_request(hw_buf *out, const hw_json *resource, const hw_buf *spans, bool as_json)
{
    writer w = { out, as_json };
    if (as_json)
        hw_buf_add_char(out, '{');
    begin_list(w, "resourceSpans");
    size_t resource_spans = begin_message(w, ITEM(1));
    size_t start = begin_message(w, FIELD(1, "resource"));
    write_attributes(w, 1, resource);
    end_message(w, start);
    begin_list(w, "scopeSpans");
    write_scope_spans(w, spans);
    end_list(w);
    end_message(w, resource_spans);
    end_list(w);
    if (as_json)
        close_json(w, "}");
}
