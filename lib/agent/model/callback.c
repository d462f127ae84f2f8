#include "agent/model/reply.h"

#include <string.h>
#include <sys/param.h>

#include "base/os/deadline.h"

struct hw_turn {
    const char *request_text;
    void *run_data;
    hw_deadline deadline;
    hw_model_reply *reply; /* has a text once the callback has answered */
    hw_error why;
};

const char *hw_turn_request(const hw_turn *turn)
{
    return turn->request_text;
}

void *hw_turn_run_data(const hw_turn *turn)
{
    return turn->run_data;
}

int hw_turn_is_cancelled(const hw_turn *turn)
{
    return hw_deadline_check(turn->deadline) < 0;
}

static int read_count(const hw_json *member, int64_t *out, hw_error *err)
{
    *out = hw_token_count(member);
    return *out >= 0 ? 0 : hw_fail(err, -EINVAL, "'%s' is not a count", hw_json_key(member));
}

static int read_finish(const hw_json *member, hw_finish *out, hw_error *err)
{
    for (*out = HW_FINISH_COMPLETE; hw_json_text(member) && *out <= HW_FINISH_REFUSED; (*out)++)
        if (strcmp(hw_json_text(member), hw_finish_name(*out)) == 0)
            return 0;
    return hw_fail(err, -EINVAL, "'finish' is not \"complete\", \"cut_off\" or \"refused\"");
}

/* A misspelt `finish` would let a cut-off program run, so nothing unknown passes. */
static int read_member(const hw_json *member, hw_model_reply *reply, hw_error *err)
{
    const struct {
        const char *key;
        int64_t *count;
    } counts[] = {
        { "input_tokens", &reply->tokens.input },
        { "cached_tokens", &reply->tokens.cached },
        { "cache_write_tokens", &reply->tokens.cache_write },
        { "output_tokens", &reply->tokens.output },
        { "reasoning_tokens", &reply->tokens.reasoning },
        { "total_tokens", &reply->total_tokens },
    };
    const char *key = hw_json_key(member);
    for (size_t i = 0; i < HW_COUNT(counts); i++)
        if (strcmp(key, counts[i].key) == 0)
            return read_count(member, counts[i].count, err);
    if (strcmp(key, "finish") == 0)
        return read_finish(member, &reply->finish, err);
    return strcmp(key, "text") == 0 ? 0 : hw_fail(err, -EINVAL, "'%.60s' is unknown", key);
}

static int read_reply(const char *json, hw_model_reply *reply, hw_error *err)
{
    if (strlen(json) > HW_MAX_REPLY_BYTES)
        return hw_fail(err, -EINVAL, "it is over %s", hw_size_text(HW_MAX_REPLY_BYTES).text);
    HW_AUTO(hw_json) *given = NULL;
    if (hw_json_parse(json, strlen(json), HW_JSON_FOREIGN, &given, err) < 0)
        return hw_wrap(err, -EINVAL, "it is not JSON");
    const char *text = hw_json_get_text(given, "text", hw_json_text(given));
    if (!text)
        return hw_fail(err, -EINVAL, "expected a string, or an object with 'text'");

    *reply = (hw_model_reply){ .tokens = { .input = -1, .output = -1 } };
    HW_JSON_EACH (member, given) {
        int rc = read_member(member, reply, err);
        if (rc < 0)
            return rc;
    }
    reply->text = strdup(text);
    return reply->text ? 0 : hw_fail_memory(err);
}

int hw_turn_reply(hw_turn *turn, const char *reply_json)
{
    hw_model_reply_clear(turn->reply);
    int rc = read_reply(reply_json ? reply_json : "", turn->reply, &turn->why);
    return rc < 0 ? hw_wrap(&turn->why, rc, "its reply cannot be used") : 0;
}

void hw_turn_fail(hw_turn *turn, const char *message)
{
    hw_model_reply_clear(turn->reply);
    hw_error_set(&turn->why, "%s", message ? message : "it gave no reason");
}

static char *print_request(const hw_model_config *config, const hw_model_request *request)
{
    HW_AUTO(hw_json) *json = hw_json_new_object();
    hw_json_put_text(json, "system", request->system ? request->system : "");
    hw_json_put(json, "messages", hw_json_borrow(request->messages));
    hw_json *stop = hw_json_put(json, "stop", hw_json_new_array());
    for (const char *const *sequence = request->stop; sequence && *sequence; sequence++)
        hw_json_append(stop, hw_json_new_text(*sequence));
    int64_t cap = hw_output_cap(config, request);
    hw_json_put(json, "max_tokens", cap > 0 ? hw_json_new_int(cap) : hw_json_new_null());
    hw_json_put(json, "temperature",
                config->temperature_milli >= 0 ? hw_json_new_fixed(config->temperature_milli, 3)
                                               : hw_json_new_null());
    return hw_json_print(json);
}

int hw_callback_complete(const hw_model_config *config, const hw_model_request *request,
                         hw_model_reply *reply, hw_error *err)
{
    HW_AUTO_FREE char *text = print_request(config, request);
    if (!text)
        return hw_fail_memory(err);
    /* A callback is silent until it has all of its reply. */
    int64_t timeout_ms = MIN(config->timeout_ms, config->idle_timeout_ms);
    hw_turn turn = { text, request->run_data, hw_deadline_in(timeout_ms, request->cancel_fd), reply,
                     .why = { "it gave no reply" } };
    if (!hw_turn_is_cancelled(&turn))
        config->callback(&turn, config->callback_data);

    int late = hw_deadline_check(turn.deadline);
    if (late == -ECANCELED)
        return hw_fault_report(HW_FAULT_CANCELLED, NULL, reply, err);
    if (reply->text)
        return 0;
    return hw_fault_report(late ? HW_FAULT_TIMEOUT : HW_FAULT_CALLBACK, turn.why.message, reply,
                           err);
}
