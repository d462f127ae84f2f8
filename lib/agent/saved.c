/* A task whose program is suspended: the model is not asked again for what it has written. */
#include <string.h>

#include "agent/state.h"
#include "run/suspension.h"

#define COUNTERS(a, turn)                                                                          \
    {                                                                                              \
        { "tries_left", &(a)->tries_left }, { "searches_left", &(a)->searches_left },              \
            { "programs", &(a)->programs }, { "calls", &(a)->gating.inner.calls },                 \
            { "refused_calls", &(a)->gating.inner.refused_calls },                                 \
            { "edited_calls", &(a)->gating.inner.edited_calls }, { "turn", &(turn)->number },      \
            { "opening", &(a)->transcript.opening },                                               \
    }

#define DOCUMENTS(a)                                                                               \
    {                                                                                              \
        { "messages", &(a)->transcript.messages }, { "steps", &(a)->steps },                       \
            { "last", &(a)->last }, { "files", &(a)->files }, { "left_out", &(a)->left_out },      \
    }

typedef struct counter {
    const char *key;
    int64_t *value;
} counter;

typedef struct document {
    const char *key;
    hw_json **value;
} document;

void hw_agent_save(hw_agent *a, hw_agent_turn *turn)
{
    const counter counters[] = COUNTERS(a, turn);
    const document documents[] = DOCUMENTS(a);
    hw_json *saved = hw_json_new_object();
    for (size_t i = 0; i < HW_COUNT(counters); i++)
        hw_json_put_int(saved, counters[i].key, *counters[i].value);
    for (size_t i = 0; i < HW_COUNT(documents); i++)
        if (*documents[i].value)
            hw_json_put(saved, documents[i].key, hw_json_copy(*documents[i].value));
    hw_json_put_text(saved, "pattern", hw_pattern_name(a->spec.pattern));
    hw_json_put_text(saved, "model", hw_model_name(a->model));
    hw_json_put_bool(saved, "has_inputs", a->has_inputs);
    hw_json_put(saved, "usage", hw_usage_save(&a->usage, a->began_ns));
    hw_json_put(saved, "turn_usage", hw_usage_save(&turn->usage, turn->began_ns));
    hw_json_put_text(saved, "reply", turn->reply.text);
    hw_json_put_text(saved, "program", hw_buf_text(&turn->text));
    hw_run_save(a->run, "task", saved);
}

int hw_agent_restore(hw_agent *a, hw_agent_turn *turn, hw_error *err)
{
    const hw_json *saved = a->run->request.continues;
    const counter counters[] = COUNTERS(a, turn);
    const document documents[] = DOCUMENTS(a);
    bool is_whole = true;
    for (size_t i = 0; i < HW_COUNT(counters); i++)
        *counters[i].value = hw_json_int(hw_json_get(saved, counters[i].key), 0);
    for (size_t i = 0; i < HW_COUNT(documents); i++) {
        if (!hw_json_get(saved, documents[i].key))
            continue;
        hw_json_free(*documents[i].value);
        *documents[i].value = hw_json_copy(hw_json_get(saved, documents[i].key));
        is_whole &= *documents[i].value != NULL;
    }
    a->has_inputs = hw_json_is_true(hw_json_get(saved, "has_inputs"));
    a->has_begun = true;
    hw_variables_resume(a);
    hw_usage_restore(hw_json_get(saved, "usage"), &a->usage, &a->began_ns);
    hw_usage_restore(hw_json_get(saved, "turn_usage"), &turn->usage, &turn->began_ns);
    turn->member = "program";
    turn->reply.text = strdup(hw_json_get_text(saved, "reply", ""));
    hw_buf_add_text(&turn->text, hw_json_get_text(saved, "program", ""));
    return is_whole && turn->reply.text && !turn->text.failed ? 0 : hw_fail_memory(err);
}
