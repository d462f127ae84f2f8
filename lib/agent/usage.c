#include "agent/usage.h"

#include "base/os/deadline.h"

hw_usage hw_usage_of(const hw_model_reply *reply, int64_t model_ns)
{
    return (hw_usage){ 1, model_ns, reply->tokens, reply->cost };
}

void hw_usage_add(hw_usage *total, const hw_usage *more)
{
    total->turns += more->turns;
    total->model_ns += more->model_ns;
    hw_tokens_add(&total->tokens, &more->tokens);
    if (*more->cost.text)
        total->cost = hw_decimal_add(*total->cost.text ? total->cost.text : "0", more->cost.text);
}

int64_t hw_usage_charge(const hw_usage *usage)
{
    return usage->tokens.input + usage->tokens.output;
}

static hw_json *new_ms(int64_t ns)
{
    return hw_json_new_fixed(ns / 1000, 3);
}

static void put_cost(const hw_usage *usage, hw_json *object)
{
    if (*usage->cost.text)
        hw_json_put(object, "cost", hw_json_new_number(usage->cost.text));
}

void hw_usage_report(const hw_usage *usage, int64_t began_ns, hw_json *object)
{
    hw_json *tokens = hw_json_put(object, "tokens", hw_json_new_object());
    hw_json_put_int(tokens, "input", usage->tokens.input);
    hw_json_put_int(tokens, "output", usage->tokens.output);
    hw_json_put_int(tokens, "cached", usage->tokens.cached);
    hw_json_put_int(tokens, "cache_write", usage->tokens.cache_write);
    hw_json_put_int(tokens, "reasoning", usage->tokens.reasoning);
    hw_json_put_bool(tokens, "estimated", usage->tokens.estimated);
    put_cost(usage, object);
    hw_json_put(object, "model_ms", new_ms(usage->model_ns));
    hw_json_put(object, "duration_ms", new_ms(hw_now_ns() - began_ns));
}

static void put_counts(const hw_usage *usage, hw_json *object)
{
    hw_json_put_int(object, "input_tokens", usage->tokens.input);
    hw_json_put_int(object, "output_tokens", usage->tokens.output);
    hw_json_put_int(object, "cached_tokens", usage->tokens.cached);
    hw_json_put_int(object, "cache_write_tokens", usage->tokens.cache_write);
    hw_json_put_int(object, "reasoning_tokens", usage->tokens.reasoning);
    hw_json_put_bool(object, "estimated", usage->tokens.estimated);
    put_cost(usage, object);
}

void hw_usage_journal(const hw_usage *usage, hw_json *fields)
{
    put_counts(usage, fields);
    hw_json_put(fields, "duration_ms", new_ms(usage->model_ns));
}

hw_json *hw_usage_save(const hw_usage *usage, int64_t began_ns)
{
    hw_json *saved = hw_json_new_object();
    put_counts(usage, saved);
    hw_json_put_int(saved, "turns", usage->turns);
    hw_json_put_int(saved, "model_ns", usage->model_ns);
    hw_json_put_int(saved, "began_ms", hw_wall_ms() - (hw_now_ns() - began_ns) / HW_NS_PER_MS);
    return saved;
}

static int64_t count_at(const hw_json *saved, const char *key)
{
    return hw_json_int(hw_json_get(saved, key), 0);
}

void hw_usage_restore(const hw_json *saved, hw_usage *usage, int64_t *began_ns)
{
    *usage = (hw_usage){
        .turns = count_at(saved, "turns"),
        .model_ns = count_at(saved, "model_ns"),
        .tokens.input = count_at(saved, "input_tokens"),
        .tokens.output = count_at(saved, "output_tokens"),
        .tokens.cached = count_at(saved, "cached_tokens"),
        .tokens.cache_write = count_at(saved, "cache_write_tokens"),
        .tokens.reasoning = count_at(saved, "reasoning_tokens"),
        .tokens.estimated = hw_json_is_true(hw_json_get(saved, "estimated")),
    };
    const char *cost = hw_json_digits(hw_json_get(saved, "cost"));
    if (cost && hw_decimal_is_amount(cost))
        usage->cost = hw_decimal_add("0", cost);
    *began_ns = hw_now_ns() - (hw_wall_ms() - count_at(saved, "began_ms")) * HW_NS_PER_MS;
}
