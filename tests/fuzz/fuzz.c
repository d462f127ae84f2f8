#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/os/file.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* ---- The scratch folder and the environment ---- */

static char scratch[PATH_MAX];

static void remove_scratch(void)
{
    (void)hw_tree_remove(AT_FDCWD, scratch);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
    (void)argc, (void)argv;
    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/hatchway-fuzz-XXXXXX", parent ? parent : "/tmp");
    CHECK(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
    /* An input then means the same on every machine, and can name none of the user's secrets. */
    CHECK(clearenv() == 0 && setenv("HOME", scratch, 1) == 0 && setenv("WORD", "a: [b", 1) == 0);
    return 0;
}

void fuzz_write_file(const char *path, fuzz_input contents)
{
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(hw_fd_write_all(fd, contents.data, contents.size) == 0);
    CHECK(ftruncate(fd, (off_t)contents.size) == 0);
}

/* ---- Inputs ---- */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (const fuzz_parser *parser = fuzz_parsers; size > 0 && parser->run; parser++) {
        if (parser->selector == (char)data[0]) {
            parser->run((fuzz_input){ (const char *)data + 1, size - 1 });
            return 0;
        }
    }
    return 0;
}

char *fuzz_text(fuzz_input input)
{
    char *text = strndup(input.data, input.size);
    CHECK(text);
    return text;
}

char *fuzz_take_line(fuzz_input *input)
{
    const char *end = memchr(input->data, '\n', input->size);
    fuzz_input line = { input->data, end ? (size_t)(end - input->data) : input->size };
    input->data += line.size + (end != NULL);
    input->size -= line.size + (end != NULL);
    return fuzz_text(line);
}

hw_json *fuzz_take_json(fuzz_input *input)
{
    HW_AUTO_FREE char *line = fuzz_take_line(input);
    hw_json *json = NULL;
    return hw_json_parse_text(line, &json, NULL) == 0 ? json : NULL;
}

hw_json *fuzz_json(const char *text)
{
    hw_json *json = NULL;
    CHECK(hw_json_parse_text(text, &json, NULL) == 0);
    return json;
}

/* ---- Streams ---- */

bool fuzz_stream_next(fuzz_stream *stream)
{
    fuzz_input *rest = &stream->rest;
    fuzz_stream_clear(stream);
    if (rest->size == 0)
        return false;
    size_t ragged = 1 + ((unsigned char)*rest->data + rest->size) % 37;
    /* Long inputs go byte by byte only at their end, to keep the fuzzer quick. */
    size_t single = rest->size > 256 ? rest->size - 256 : 1;
    size_t sizes[] = { [FUZZ_WHOLE] = rest->size, [FUZZ_BYTES] = single, [FUZZ_RAGGED] = ragged };
    stream->size = MIN(sizes[stream->cut], rest->size);
    stream->piece = malloc(stream->size);
    CHECK(stream->piece);
    memcpy(stream->piece, rest->data, stream->size);
    rest->data += stream->size;
    rest->size -= stream->size;
    return true;
}

void fuzz_stream_clear(fuzz_stream *stream)
{
    free(HW_TAKE(stream->piece));
    stream->size = 0;
}

static void read_cut(fuzz_input input, fuzz_cut cut, fuzz_reading_fn *read, hw_buf *log)
{
    fuzz_stream stream = { .rest = input, .cut = cut };
    read(&stream, log);
    fuzz_stream_clear(&stream);
}

void fuzz_check_cuts(fuzz_input input, fuzz_reading_fn *read)
{
    HW_AUTO_BUF hw_buf whole = { 0 };
    HW_AUTO_BUF hw_buf bytes = { 0 };
    HW_AUTO_BUF hw_buf ragged = { 0 };
    read_cut(input, FUZZ_WHOLE, read, &whole);
    read_cut(input, FUZZ_BYTES, read, &bytes);
    read_cut(input, FUZZ_RAGGED, read, &ragged);
    CHECK(fuzz_same(&whole, &bytes));
    CHECK(fuzz_same(&whole, &ragged));
}

/* ---- Invariants ---- */

bool fuzz_same(const hw_buf *a, const hw_buf *b)
{
    return !a->failed && !b->failed && a->size == b->size &&
           memcmp(hw_buf_text(a), hw_buf_text(b), a->size) == 0;
}

bool fuzz_is_utf8(const char *text)
{
    return hw_utf8_valid_size(text, strlen(text)) == strlen(text);
}

void fuzz_check_json(const hw_json *json)
{
    /* Room for whatever a parser wraps around a value. */
    static const hw_json_limits limits = { 2 * HW_JSON_DOCUMENT_DEPTH, SIZE_MAX };
    HW_AUTO_FREE char *text = hw_json_print(json);
    HW_AUTO(hw_json) *back = NULL;
    CHECK(text && !strchr(text, '\n'));
    CHECK(hw_json_parse(text, strlen(text), &limits, &back, NULL) == 0);
    HW_AUTO_FREE char *again = hw_json_print(back);
    CHECK(again && strcmp(text, again) == 0);
}

void fuzz_check_verdict(int rc, const hw_error *err)
{
    CHECK(rc == 0 || (rc == -EINVAL && *err->message));
}
