/* Counting tokens, guessing at them, and what they cost. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "agent/model/reply.h"

/* Keeps sums far from overflow. */
#define MAX_TOKENS 1000000000
/* The usual figure for English and for code. */
#define BYTES_PER_TOKEN 4
/* Providers scale a large image down to about this. */
#define IMAGE_TOKENS ((size_t)1600)
#define MILLION INT64_C(1000000)

int64_t hw_token_count(const hw_json *value)
{
    int64_t count = hw_json_int(value, -1);
    return count <= MAX_TOKENS ? count : -1;
}

void hw_tokens_add(hw_tokens *total, const hw_tokens *more)
{
    total->input += more->input;
    total->cached += more->cached;
    total->cache_write += more->cache_write;
    total->output += more->output;
    total->reasoning += more->reasoning;
    total->estimated |= more->estimated;
}

static size_t content_size(const hw_json *content)
{
    size_t size = strlen(hw_json_text(content) ?: "");
    HW_JSON_EACH (part, content)
        size += hw_json_get(part, "data") ? IMAGE_TOKENS * BYTES_PER_TOKEN
                                          : strlen(hw_json_get_text(part, "text", ""));
    return size;
}

int64_t hw_size_tokens(size_t size)
{
    return (int64_t)howmany(size, BYTES_PER_TOKEN);
}

int64_t hw_content_tokens(const hw_json *content)
{
    return hw_size_tokens(content_size(content));
}

int64_t hw_request_tokens(const hw_model_request *request)
{
    size_t size = request->system ? strlen(request->system) : 0;
    HW_JSON_EACH (message, request->messages)
        size += content_size(hw_json_get(message, "content"));
    return hw_size_tokens(size);
}

static int64_t within(int64_t count, int64_t most)
{
    return MIN(MAX(count, 0), most);
}

void hw_tokens_mend(hw_tokens *tokens)
{
    tokens->input = MAX(tokens->input, 0);
    tokens->output = MAX(tokens->output, 0);
    tokens->cached = within(tokens->cached, tokens->input);
    tokens->cache_write = within(tokens->cache_write, tokens->input - tokens->cached);
    tokens->reasoning = within(tokens->reasoning, tokens->output);
}

/* A price is in millionths for a million tokens, so the whole product could overflow. */
static void add_cost(hw_sum *cost, int64_t count, int64_t price)
{
    int64_t rest = count * (price % MILLION);
    int64_t millionths = count * (price / MILLION) + rest / MILLION;
    char text[64];
    (void)snprintf(text, sizeof text, "%" PRId64 ".%06" PRId64 "%06" PRId64, millionths / MILLION,
                   millionths % MILLION, rest % MILLION);
    *cost = hw_decimal_add(*cost->text ? cost->text : "0", text);
}

hw_sum hw_tokens_cost(const hw_tokens *tokens, const hw_model_config *config, const char *name)
{
    hw_sum cost = { "" };
    for (size_t i = 0; i < config->price_count; i++) {
        const hw_price_config *price = &config->prices[i];
        if (strcmp(hw_json_key(price->definition), name) != 0)
            continue;
        add_cost(&cost, tokens->input - tokens->cached - tokens->cache_write, price->input);
        add_cost(&cost, tokens->cached, price->cached);
        add_cost(&cost, tokens->cache_write, price->cache_write);
        add_cost(&cost, tokens->output, price->output);
    }
    return cost;
}
