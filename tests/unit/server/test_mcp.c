#include <stdio.h>

#include "unit.h"

#include "base/os/file.h"
#include "fake_programs.h"
#include "server/mcp/runs.h"

#define PATIENCE_MS 60000

/* In these texts ' stands for ". */
#define META(revision, capabilities)                                                               \
    "'_meta':{'" HW_MCP_META_REVISION "':'" revision "','" HW_MCP_META_CAPABILITIES                \
    "':" capabilities "}"
#define NOW META("2026-07-28", "{'elicitation':{}}")
#define REQUEST(method, params)                                                                    \
    "{'jsonrpc':'2.0','id':1,'method':'" method "','params':{" params "}}"
#define CALL(tool, arguments) REQUEST("tools/call", NOW ",'name':'" tool "','arguments':" arguments)
#define HELLO(revision) REQUEST("initialize", "'protocolVersion':'" revision "'")
#define INITIALIZED "{'jsonrpc':'2.0','method':'notifications/initialized'}"

static char *quoted(const char *text)
{
    char *copy = strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static char folder[32];
static hw_runtime *runtime;
static mcp_server *server;
static mcp_peer *ann, *bob;

static mcp_peer *new_peer(const char *options_text)
{
    HW_AUTO(hw_json) *options = parse_json(options_text);
    mcp_peer *peer = NULL;
    assert_int_equal(mcp_peer_new(server, options, &peer, NULL), 0);
    return peer;
}

static int set_up(void **state)
{
    (void)state;
    runs_started = runs_ended = decided_up_to = decisions = 0;
    (void)snprintf(folder, sizeof folder, "/tmp/hatchway-mcp-XXXXXX");
    assert_non_null(mkdtemp(folder));
    HW_AUTO_FREE char *no_engine = hw_format("unix://%s/none", folder);
    assert_int_equal(setenv("HATCHWAY_STATE_DIR", folder, 1) ||
                         setenv("XDG_CACHE_HOME", folder, 1) || setenv("DOCKER_HOST", no_engine, 1),
                     0);
    hw_settings *settings = NULL;
    assert_int_equal(hw_settings_new(&settings, NULL), 0);
    assert_int_equal(hw_runtime_new(settings, &runtime, NULL), 0);
    hw_settings_free(settings);
    assert_int_equal(mcp_server_new(&(mcp_host){ runtime, .command = "hatchway" }, &server, NULL),
                     0);
    ann = new_peer("{\"caller\": \"ann\"}");
    bob = new_peer("{\"caller\": \"bob\"}");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    mcp_peer_free(ann);
    mcp_peer_free(bob);
    mcp_server_free(server);
    hw_runtime_free(runtime);
    assert_int_equal(runs_ended, runs_started);
    return hw_tree_remove(AT_FDCWD, folder);
}

#define AWAIT(condition)                                                                           \
    for (hw_deadline limit = hw_deadline_in(PATIENCE_MS, -1); !(condition);                        \
         (void)poll(NULL, 0, 1))                                                                   \
    assert_int_equal(hw_deadline_check(limit), 0)

static bool is_idle(void)
{
    return hw_run_table_await_empty(runtime->runs, 0);
}

typedef struct exchange {
    hw_buf sent;
    atomic_bool ended;
} exchange;

static void keep(void *context, const hw_json *message)
{
    hw_json_write(&((exchange *)context)->sent, message);
}

static void end(void *context)
{
    ((exchange *)context)->ended = true;
}

static void begin(mcp_peer *peer, const char *text, exchange *e)
{
    HW_AUTO_FREE char *message = quoted(text);
    mcp_peer_receive(peer, message, strlen(message), (mcp_sink){ keep, end, e, NULL });
}

static char *say(mcp_peer *peer, const char *text)
{
    exchange e = { 0 };
    begin(peer, text, &e);
    AWAIT(e.ended);
    hw_buf_add_text(&e.sent, "\n");
    return hw_buf_take(&e.sent);
}

static void expect(mcp_peer *peer, const char *text, const char *part)
{
    HW_AUTO_FREE char *answer = say(peer, text);
    HW_AUTO_FREE char *wanted = quoted(part);
    if (*wanted)
        assert_contains(answer, wanted);
    else
        assert_string_equal(answer, "\n");
}

static const struct message_case {
    const char *name, *before, *message, *answer;
} messages[] = {
    { "discovery", NULL, REQUEST("server/discover", NOW),
      "['2026-07-28','2025-11-25','2025-06-18','2025-03-26','2024-11-05'],'ttlMs':" },
    { "2025-11-25", NULL, HELLO("2025-11-25"), "'protocolVersion':'2025-11-25'" },
    { "2025-06-18", NULL, HELLO("2025-06-18"), "'protocolVersion':'2025-06-18'" },
    { "2025-03-26", NULL, HELLO("2025-03-26"), "'protocolVersion':'2025-03-26'" },
    { "2024-11-05", NULL, HELLO("2024-11-05"), "'protocolVersion':'2024-11-05'" },
    { "an unknown handshake gets our newest", NULL, HELLO("1.0"), "Version':'2025-11-25'" },
    { "the stateless revision has no handshake", NULL, HELLO("2026-07-28"), "n':'2025-11-25'" },
    { "an unknown revision", NULL, REQUEST("tools/list", META("2099-01-01", "{}")),
      "-32022,'message':'unsupported protocol version','data':{'supported':['2026-07-28'" },
    { "no capabilities", NULL, REQUEST("tools/list", META("2026-07-28", "null")), "-32602" },
    { "neither handshake nor _meta", NULL, REQUEST("tools/list", ""), "-32602" },
    { "a stateless request sets nothing up", REQUEST("tools/list", NOW), REQUEST("tools/list", ""),
      "-32602" },
    { "a stateless list", HELLO("2025-06-18"), REQUEST("tools/list", NOW),
      "'cacheScope':'private','resultType':'complete','_meta':{'" HW_MCP_META_SERVER },
    { "an earlier list ends at its tools", HELLO("2025-06-18"), REQUEST("tools/list", ""),
      "}]}}\n" },
    { "a cursor", NULL, REQUEST("tools/list", NOW ",'cursor':'2'"), "-32602" },
    { "ping", NULL, REQUEST("ping", ""), "'result':{}" },
    { "no stateless ping", NULL, REQUEST("ping", NOW), "-32601" },
    { "an unknown method", HELLO("2025-06-18"), REQUEST("prompts/list", ""), "-32601" },
    { "an id is kept exactly", NULL, "{'jsonrpc':'2.0','id':90071992547409931,'method':'ping'}",
      "'id':90071992547409931," },
    { "a null id", NULL, "{'jsonrpc':'2.0','id':null,'method':'ping'}", "-32600" },
    { "half a message", NULL, "{'jsonrpc':", "-32700" },
    { "not an object", NULL, "7", "-32600" },
    { "a notification", NULL, INITIALIZED, "" },
    { "a cancellation of nothing", NULL, "{'jsonrpc':'2.0','method':'notifications/cancelled'}",
      "" },
    { "an answer to no question", NULL, "{'jsonrpc':'2.0','id':1,'result':{}}", "" },
    { "a batch", HELLO("2025-03-26"),
      "[" REQUEST("ping", "") "," INITIALIZED "," REQUEST("tools/list", "") "]",
      "[{'jsonrpc':'2.0','id':1,'result':{}},{'jsonrpc':'2.0','id':1,'result':{'tools'" },
    { "a batch of notifications", HELLO("2025-03-26"), "[" INITIALIZED "]", "" },
    { "an empty batch", HELLO("2025-03-26"), "[]", "-32600" },
    { "a batch in a batch", HELLO("2025-03-26"), "[[" INITIALIZED "]]", "-32600" },
    { "no batches since", HELLO("2025-06-18"), "[" REQUEST("ping", "") "]", "-32600" },
    { "no tool approves", NULL, CALL("approve", "{}"), "-32602" },
    { "arguments that are a list", NULL, CALL("execute_code", "[]"), "-32602" },
    { "no code", NULL, CALL("execute_code", "{'code':null}"), "code…'isError':true" },
    { "code that is a number", NULL, CALL("execute_code", "{'code':1}"), "string" },
    { "an undeclared argument", NULL, CALL("execute_code", "{'code':'','approved':true}"),
      "approved…'isError':true" },
    { "too long a wait", NULL, CALL("get_result", "{'run_id':'1','wait_seconds':51}"),
      "wait_seconds…50" },
    { "an unknown run", NULL, CALL("get_result", "{'run_id':''}"), "no result waits" },
    { "a search in vain", NULL, CALL("search_tools", "{'query':'x','limit':null}"), "No tool" },
};

static void test_message(void **state)
{
    const struct message_case *c = *state;
    set_up(NULL);
    if (c->before)
        free(say(ann, c->before));
    expect(ann, c->message, c->answer);
    assert_int_equal(runs_started + decisions, 0);
    tear_down(NULL);
}

static const struct answer_case {
    const char *name, *answer;
    bool approves;
} answers[] = {
    { "yes", "{'action':'accept','content':{'approved':true}}", true },
    { "no", "{'action':'accept','content':{'approved':false}}", false },
    { "declined", "{'action':'decline','content':{'approved':true}}", false },
    { "cancelled", "{'action':'cancel','content':{'approved':true}}", false },
    { "an empty form", "{'action':'accept'}", false },
    { "a string", "{'action':'accept','content':{'approved':'true'}}", false },
    { "a number", "{'action':'accept','content':{'approved':1}}", false },
    { "no action", "{'content':{'approved':true}}", false },
    { "no object", "true", false },
    { "an edit", "{'action':'accept','content':{'approved':true,'modified_arguments':{}}}", true },
};

static void test_answer(void **state)
{
    const struct answer_case *c = *state;
    HW_AUTO_FREE char *text = quoted(c->answer);
    HW_AUTO(hw_json) *answer = parse_json(text);
    HW_AUTO(hw_json) *decision = mcp_question_decision(answer);
    assert_int_equal(hw_json_is_true(hw_json_get(decision, "approved")), c->approves);
    assert_null(hw_json_get(decision, "modified_arguments"));
}

static const struct image_case {
    const char *name, *bytes;
    size_t size;
    const char *type;
} images[] = {
    { "png", "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", 18, "image/png" },
    { "jpeg", "\xff\xd8\xff\xe0", 4, "image/jpeg" },
    { "gif", "GIF87a", 6, "image/gif" },
    { "webp", "RIFF\x12\x34\x56\x78WEBPVP8 ", 16, "image/webp" },
    { "sound", "RIFF\x12\x34\x56\x78WAVEfmt ", 16, "" },
    { "svg", "<svg/>", 6, "" },
    { "empty", "", 0, "" },
};

static void test_image(void **state)
{
    const struct image_case *c = *state;
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_buf_add_text(&text, "{\"files\": [{\"path\": \"a.png\", \"base64\": \"");
    hw_base64_encode(&text, c->bytes, c->size);
    hw_buf_add_text(&text, "\"}]}");
    HW_AUTO(hw_json) *report =
        mcp_report_result(hw_mcp_revision_newest(true), parse_json(text.data), 0);
    const hw_json *image = hw_json_next(hw_json_first(hw_json_get(report, "content")));
    bool is_image = strcmp(hw_json_get_text(image, "type", ""), "image") == 0;
    assert_string_equal(is_image ? hw_json_get_text(image, "mimeType", "") : "", c->type);
}

#define ASK CALL("execute_code", "{'code':'auto'}")

static void expect_result(mcp_peer *peer, int run, const char *part)
{
    HW_AUTO_FREE char *call = hw_format(CALL("get_result", "{'run_id':'%s'}"), run_ids[run].text);
    expect(peer, call, part);
}

static void test_a_paused_run_is_its_callers_alone(void **state)
{
    (void)state;
    HW_AUTO_FREE char *text = say(ann, ASK);
    HW_AUTO(hw_json) *question = parse_json(text);
    HW_AUTO_FREE char *retry =
        hw_format(CALL("execute_code", "{'code':'auto'},'requestState':'%s','inputResponses':"
                                       "{'2':{},'1':{}}"),
                  hw_json_text(hw_json_get_path(question, "result.requestState")));
    expect(bob, retry, "-32602");
    expect_result(bob, 1, "no result waits");
    assert_int_equal(decisions, 0);

    HW_AUTO(mcp_peer) *ann_again = new_peer("{\"caller\": \"ann\"}");
    expect(ann_again, retry, "'status':'ok','value':'ann'");
    assert_int_equal(decisions, 1);
    assert_int_equal(runs_started, 1);
}

static void test_sessions_are_their_callers_and_start_afresh_once_expired(void **state)
{
    (void)state;
    const char *step = CALL("execute_code", "{'code':'','session':'s'}");
    expect(ann, step, "'value':1");
    expect(ann, step, "'value':2");
    expect(bob, step, "'value':1");
    expect(ann, step, "'value':3");
    expect(ann, step, "'value':1");
}

static void test_paused_runs_are_bounded_and_results_stay(void **state)
{
    (void)state;
    for (int round = 1; round <= 3; round++) {
        for (int i = 0; i < 16; i++)
            expect(ann, ASK, "input_required");
        expect(ann, ASK, "'isError':true");
        assert_int_equal(runs_started, 16 * round);
        decided_up_to = 16 * round;
        AWAIT(is_idle());
    }
    expect_result(ann, 1, "'status':'ok'");
    expect_result(ann, 1, "'status':'ok'");
    expect_result(ann, 48, "'status':'ok'");
}

static void test_requests_are_bounded_and_runs_queue(void **state)
{
    (void)state;
    exchange exchanges[64] = { 0 };
    for (size_t i = 0; i < HW_COUNT(exchanges); i++) {
        HW_AUTO_FREE char *call =
            hw_format("{'jsonrpc':'2.0','id':'%zu','method':'tools/call','params':{" NOW
                      ",'name':'execute_code','arguments':{'code':'silent'}}}",
                      i);
        begin(ann, call, &exchanges[i]);
    }
    expect(ann, ASK, "64 requests");
    AWAIT(runs_started >= 16);
    AWAIT(hw_queue_measure(runtime->queue).waiting == 48);
    assert_int_equal(runs_started, 16);
    decided_up_to = 100;
    for (size_t i = 0; i < HW_COUNT(exchanges); i++) {
        AWAIT(exchanges[i].ended);
        assert_contains(exchanges[i].sent.data, "\"status\":\"ok\"");
        hw_buf_clear(&exchanges[i].sent);
    }
}

static void test_a_client_with_no_forms_gets_a_pending_that_outlasts_a_cancellation(void **state)
{
    (void)state;
    expect(ann,
           REQUEST("tools/call",
                   META("2026-07-28",
                        "{'elicitation':{'url':{}}}") ",'name':"
                                                      "'execute_code','arguments':{'code':'auto'}"),
           "'approve':'hatchway approvals approve 1'");
    exchange wait = { 0 };
    HW_AUTO_FREE char *call = hw_format(
        REQUEST("tools/call",
                META("2026-07-28", "{}") ",'name':'get_result','arguments':{'run_id':'%s'}"),
        run_ids[1].text);
    begin(ann, call, &wait);
    expect(ann, "{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':1}}",
           "");
    AWAIT(wait.ended && is_idle());
    assert_int_equal(wait.sent.size, 0);
    expect_result(ann, 1, "'status':'cancelled'");
}

static void test_a_pending_for_the_operators_handler_has_no_command(void **state)
{
    (void)state;
    HW_AUTO(hw_json) *approvals = parse_json("{\"1\": {\"handler\": \"webhook\"}}");
    mcp_request request = { .server = server, .revision = hw_mcp_revision_newest(true) };
    HW_AUTO(hw_json) *report = mcp_report_pause(&request, "1", approvals, false);
    HW_AUTO_FREE char *text = hw_json_print(report);
    assert_contains(text, "pending_approval");
    assert_null(strstr(text, "approvals approve"));
}

static void test_the_model_hears_of_unknown_and_edited_calls_but_not_the_edit(void **state)
{
    (void)state;
    HW_AUTO_FREE char *result =
        quoted("{'calls':[{'outcome':'unknown'},"
               "{'outcome':'ok','requested_arguments':{},'arguments':{'key':'typed secret'}}]}");
    HW_AUTO(hw_json) *report =
        mcp_report_result(hw_mcp_revision_newest(true), parse_json(result), 0);
    HW_AUTO_FREE char *text = hw_json_print(report);
    assert_contains(text, "calls_that_may_have_run");
    assert_contains(text, "calls_edited_by_reviewer");
    assert_null(strstr(text, "typed secret"));
}

#define SERVER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(test_a_paused_run_is_its_callers_alone),
        SERVER_TEST(test_sessions_are_their_callers_and_start_afresh_once_expired),
        SERVER_TEST(test_paused_runs_are_bounded_and_results_stay),
        SERVER_TEST(test_requests_are_bounded_and_runs_queue),
        SERVER_TEST(test_a_client_with_no_forms_gets_a_pending_that_outlasts_a_cancellation),
        SERVER_TEST(test_a_pending_for_the_operators_handler_has_no_command),
        cmocka_unit_test(test_the_model_hears_of_unknown_and_edited_calls_but_not_the_edit),
    };
    return RUN_TABLE(test_message, messages) + RUN_TABLE(test_answer, answers) +
           RUN_TABLE(test_image, images) + cmocka_run_group_tests(tests, NULL, NULL);
}
