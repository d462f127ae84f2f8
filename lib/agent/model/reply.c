#include "agent/model/reply.h"

#include <string.h>
#include <sys/param.h>

/* Keeps sums far from overflow. */
#define MAX_TOKENS 1000000000
/* The usual figure for English and for code. */
#define BYTES_PER_TOKEN 4

const char *hw_finish_name(hw_finish finish)
{
    static const char *const names[] = { "complete", "cut_off", "refused" };
    return names[finish];
}

void hw_model_reply_clear(hw_model_reply *reply)
{
    free(reply->text);
    *reply = (hw_model_reply){ 0 };
}

int64_t hw_output_cap(const hw_model_config *config, const hw_model_request *request)
{
    int64_t cap = request->max_output_tokens > 0 ? request->max_output_tokens : 0;
    return config->max_tokens > 0 && (cap == 0 || config->max_tokens < cap) ? config->max_tokens
                                                                            : cap;
}

int64_t hw_token_count(const hw_json *value)
{
    int64_t count = hw_json_int(value, -1);
    return count <= MAX_TOKENS ? count : -1;
}

static size_t request_size(const hw_model_request *request)
{
    size_t size = request->system ? strlen(request->system) : 0;
    HW_JSON_EACH (message, request->messages)
        size += strlen(hw_json_get_text(message, "content", ""));
    return size;
}

/* Some servers report zeros when they have not counted, which would void a budget. */
static void estimate(hw_model_reply *reply, int64_t *count, size_t size)
{
    if (*count > 0 || (*count == 0 && size == 0))
        return;
    *count = (int64_t)((size + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN);
    reply->estimated = true;
}

/* What precedes a stop sequence is whole, even if the model went on until it was cut off. */
static void apply_stops(hw_model_reply *reply, const char *const *stop)
{
    for (; stop && *stop && reply->finish != HW_FINISH_REFUSED; stop++) {
        char *found = strstr(reply->text, *stop);
        if (found) {
            *found = '\0';
            reply->finish = HW_FINISH_COMPLETE;
        }
    }
}

int hw_reply_settle(hw_model_reply *reply, const hw_model_request *request, hw_error *err)
{
    estimate(reply, &reply->input_tokens, request_size(request));
    estimate(reply, &reply->output_tokens, strlen(reply->text));
    /* Some servers, such as Gemini's and xAI's, count reasoning in the total alone. */
    reply->output_tokens = MAX(reply->output_tokens, reply->total_tokens - reply->input_tokens);

    /* The text came from JSON, so U+0000 is in it as bytes that are not UTF-8. */
    HW_AUTO(hw_json) *mended = hw_json_new_bytes(reply->text, strlen(reply->text));
    free(reply->text);
    reply->text = mended ? strdup(hw_json_text(mended)) : NULL;
    if (!reply->text)
        return hw_fail_memory(err);
    apply_stops(reply, request->stop);
    return 0;
}
