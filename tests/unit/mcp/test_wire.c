#include <fcntl.h>

#include "mcp/rpc.h"
#include "unit.h"

#define MESSAGE(members) "{\"jsonrpc\":\"2.0\"," members "}"

static const struct kind_case {
    const char *name;
    const char *text;
    hw_rpc_kind kind;
    bool has_id;
} kinds[] = {
    { "request", MESSAGE("\"id\":\"a\",\"method\":\"m\""), HW_RPC_REQUEST, true },
    { "notification", MESSAGE("\"method\":\"m\",\"params\":{}"), HW_RPC_NOTIFICATION, false },
    { "result", MESSAGE("\"id\":1,\"result\":{}"), HW_RPC_RESULT, true },
    { "error without an id", MESSAGE("\"id\":null,\"error\":{\"code\":1}"), HW_RPC_ERROR, false },
    { "null id", MESSAGE("\"id\":null,\"method\":\"m\""), HW_RPC_INVALID, false },
    { "params by position", MESSAGE("\"id\":1,\"method\":\"m\",\"params\":[]"), HW_RPC_INVALID,
      true },
    { "result that is no object", MESSAGE("\"id\":1,\"result\":1"), HW_RPC_INVALID, true },
    { "no version", "{\"id\":1,\"method\":\"m\"}", HW_RPC_INVALID, true },
    { "no object", "7", HW_RPC_INVALID, false },
};

static void test_kind(void **state)
{
    const struct kind_case *c = *state;
    HW_AUTO(hw_json) *message = parse_json(c->text);
    assert_int_equal(hw_rpc_read(message).kind, c->kind);
    assert_int_equal(hw_rpc_read(message).id != NULL, c->has_id);
}

static const struct framing_case {
    const char *name;
    const char *stream;
    const char *lines;
} framings[] = {
    { "two lines and a part", "ab\ncd\nef", "ab;cd;" },
    { "blank lines", "\n \r\nab\r\n", "ab\r;" },
    { "at the limit", "12345\n", "12345;" },
    { "past the limit", "a\n1234567890123456\nb\n", "a;!b;" },
};

static void test_framing(void **state)
{
    const struct framing_case *c = *state;
    size_t size = strlen(c->stream);
    for (size_t piece = 1; piece <= size; piece++) {
        int ends[2];
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        hw_mcp_lines lines = { .limit = 5 };
        HW_AUTO_BUF hw_buf seen = { 0 };
        for (size_t at = 0; at < size; at += piece) {
            ssize_t put = write(ends[1], c->stream + at, at + piece < size ? piece : size - at);
            assert_int_equal(hw_mcp_lines_fill(&lines, ends[0]), put);
            const char *line = NULL;
            size_t length = 0;
            for (int rc; (rc = hw_mcp_lines_next(&lines, &line, &length)) != 0;)
                if (rc < 0)
                    hw_buf_add_char(&seen, '!');
                else
                    hw_buf_printf(&seen, "%.*s;", (int)length, line);
        }
        assert_string_equal(hw_buf_text(&seen), c->lines);
        hw_mcp_lines_clear(&lines);
        hw_fd_close(&ends[0]);
        hw_fd_close(&ends[1]);
    }
}

static const struct header_case {
    const char *name;
    const char *text;
    const char *value;
} headers[] = {
    { "plain", "us west", "us west" },
    { "accent", "é", "=?base64?w6k=?=" },
    { "line break", "a\r\nb", "=?base64?YQ0KYg==?=" },
    { "padded", " a", "=?base64?IGE=?=" },
    { "empty", "", "=?base64?\?=" },
    { "looks encoded", "=?base64?x?=", "=?base64?PT9iYXNlNjQ/eD89?=" },
};

static void test_header(void **state)
{
    const struct header_case *c = *state;
    HW_AUTO_BUF hw_buf value = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_mcp_header_encode(&value, c->text);
    assert_string_equal(hw_buf_text(&value), c->value);
    assert_true(hw_mcp_header_decode(&text, c->value));
    assert_string_equal(hw_buf_text(&text), c->text);
}

static void test_the_newest_shared_revision_is_chosen(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *some = parse_json("[\"2024-11-05\", \"2099-01-01\", \"2025-06-18\"]");
    HW_AUTO(hw_json) *none = parse_json("[\"2099-01-01\"]");
    assert_string_equal(hw_mcp_revision_choose(some)->name, "2025-06-18");
    assert_null(hw_mcp_revision_choose(none));
    assert_string_equal(hw_mcp_revision_newest(false)->name, "2025-11-25");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_newest_shared_revision_is_chosen),
    };
    return RUN_TABLE(test_kind, kinds) + RUN_TABLE(test_framing, framings) +
           RUN_TABLE(test_header, headers) + cmocka_run_group_tests(tests, NULL, NULL);
}
