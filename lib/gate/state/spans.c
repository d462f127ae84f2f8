#include "gate/state/spans.h"

/* The conventions' word for a value outside the known ones. */
#define OTHER "_OTHER"

/* ---- A call ---- */

/* The name is the registry's: what a program has made up is content. */
void hw_call_span_start(const hw_gate *gate, hw_gate_call *call, hw_span *parent)
{
    if (!parent)
        return;
    const hw_tool *tool =
        call->tool_name ? hw_registry_find(gate->shared->registry, call->tool_name) : NULL;
    const char *name = tool ? tool->config->name : NULL;
    hw_span *span = call->span = hw_span_new(parent, HW_SPAN_INTERNAL, "execute_tool", name);
    hw_span_set_text(span, "gen_ai.operation.name", "execute_tool");
    hw_span_set_text(span, "gen_ai.tool.name", name ?: OTHER);
    hw_span_set_text(span, "gen_ai.tool.type", "function");
    hw_span_set_text(span, "gen_ai.tool.call.id", call->id);
    if (call->is_lookup)
        hw_span_set(span, "hatchway.call.lookup", hw_json_new_bool(true));
    hw_span_start(span);
}

static bool is_failure(hw_outcome outcome)
{
    return outcome != HW_OUTCOME_OK && outcome != HW_OUTCOME_REPLAYED &&
           outcome != HW_OUTCOME_PLANNED;
}

static void describe_call(hw_span *span, const hw_gate_call *call)
{
    const char *outcome = call->is_suspended ? "suspended" : hw_outcome_name(call->outcome);
    hw_span_set_text(span, "hatchway.call.outcome", outcome);
    if (call->tool)
        hw_span_set_text(span, "hatchway.call.effect", hw_effect_name(call->tool->config->effect));
    if (call->ruling.setting[0])
        hw_span_set_text(span, "hatchway.call.decided_by", call->ruling.setting);
    if (!call->is_suspended && is_failure(call->outcome))
        hw_span_fail(span, outcome, call->reason.message);
    /* The journal keeps nothing of a lookup but the facts that a guard went by. */
    if (call->is_lookup)
        return;
    hw_span_set_content(span, "gen_ai.tool.call.arguments", call->modified ?: call->requested);
    hw_span_set_content(span, "gen_ai.tool.call.result", call->value);
}

void hw_call_span_end(hw_gate_call *call)
{
    if (hw_span_is_recording(call->span))
        describe_call(call->span, call);
    hw_span_end(HW_TAKE(call->span));
}

/* ---- A review ---- */

hw_span *hw_review_span_start(const hw_gate *gate, const hw_gate_call *call, const hw_json *request)
{
    const char *tool = call && call->tool ? call->tool->config->name : NULL;
    hw_span *parent = call && call->span ? call->span : gate->scope.span;
    hw_span *span = hw_span_new(parent, HW_SPAN_INTERNAL, "review", tool);
    hw_span_set_text(span, "hatchway.review.kind", hw_json_get_text(request, "kind", NULL));
    hw_span_start(span);
    return span;
}

void hw_review_span_end(hw_span *span, const hw_json *request, const hw_review_summary *summary)
{
    hw_span_set_text(span, "hatchway.review.id", hw_json_get_text(request, "request_id", NULL));
    hw_span_set_text(span, "hatchway.review.decision", summary->decision);
    hw_span_set_name(span, "hatchway.review.reviewer", summary->reviewer_id);
    if (summary->has_edit)
        hw_span_set(span, "hatchway.review.edited", hw_json_new_bool(true));
    hw_span_set_int(span, "hatchway.review.waited_ms", hw_wall_ms() - summary->asked_ms);
    if (summary->has_failed)
        hw_span_fail(span, summary->decision, summary->reason);
    else
        hw_span_set_content_text(span, "hatchway.review.reason", summary->reason);
    hw_span_end(span);
}
