#include "gate/plan/plan.h"

#include <stdio.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/json/cost.h"
#include "gate/files/files.h"
#include "gate/review/review.h"
#include "gate/stages.h"
#include "store/ledger.h"

/* Followed by a call's id, this is a planned call's reason, and so its placeholder's text. */
#define PLACEHOLDER "planned as call "

#define LONGEST_REVIEWER_ID 256

static bool would_pass(hw_gate *gate, hw_gate_call *call)
{
    return hw_stage_pause(gate, call) && hw_stage_rules(gate, call) && hw_stage_flow(gate, call) &&
           hw_stage_guards(gate, call) && hw_stage_policy(gate, call) &&
           hw_stage_objections(gate, call);
}

hw_json *hw_plan_preview(hw_gate *gate, const hw_planned_call *planned, bool is_done,
                         hw_error *refusal)
{
    HW_AUTO_CALL hw_gate_call call = hw_gate_call_of(planned);
    bool passes = hw_stage_known_tool(gate, &call) && hw_stage_arguments(gate, &call) &&
                  (is_done || would_pass(gate, &call));
    *refusal = passes ? (hw_error){ 0 } : call.reason;
    hw_json *preview = hw_json_new_object();
    hw_json_put_text(preview, "tool", call.tool_name);
    hw_json_put_text(preview, "effect",
                     call.tool ? hw_effect_name(call.tool->config->effect) : NULL);
    hw_json_put(preview, "arguments", HW_TAKE(call.arguments));
    if (passes && call.objections.action == HW_ACTION_ASK) {
        hw_json_put_text(preview, "reason", hw_buf_text(&call.objections.reason));
        hw_json_put(preview, "objections", HW_TAKE(call.objections.raised));
    }
    return preview;
}

static int accept_decision(const hw_decision *decision, char **reviewer, hw_error *why)
{
    if (!decision->approved)
        return hw_fail(why, -EPERM, "%s",
                       decision->reason && *decision->reason ? decision->reason
                                                             : "the reviewer said no");
    const char *id = decision->reviewer_id ? decision->reviewer_id : "unnamed";
    *reviewer = strndup(id, LONGEST_REVIEWER_ID);
    return *reviewer ? 0 : hw_fail_memory(why);
}

int hw_plan_review(hw_gate *gate, const char *plan_id, const hw_json *calls, const char *reason,
                   char **reviewer, hw_error *why)
{
    HW_AUTO(hw_json) *request = hw_json_new_object();
    hw_json_put_text(request, "kind", "plan");
    hw_json_put_text(request, "reason", reason);
    hw_json_put_text(request, "plan_id", plan_id);
    hw_json_put(request, "calls", hw_json_copy(calls));
    HW_JSON_EACH (call, calls)
        if (hw_json_get(call, "objections"))
            hw_json_put_text(request, "advice", "a plan, with objections to some of its calls");

    HW_AUTO_DECISION hw_decision decision = { 0 };
    int rc = hw_files_show_planned(gate, plan_id, request, why);
    if (rc == 0)
        rc = hw_review_conduct(gate, (hw_topic){ 0 }, request, &decision, why);
    if (rc == 0)
        rc = accept_decision(&decision, reviewer, why);
    if (rc == 0)
        gate->scope.plan_reviewer = *reviewer;
    hw_policy_forget_planned(gate);
    return rc;
}

struct hw_planner {
    pthread_mutex_t mutex; /* guards the rest */
    hw_json *calls;
    hw_json *reads;
    hw_file_list files; /* of both */
    size_t call_count;
    hw_json *first_reads; /* by a read's identity: `call_count` when it was first made */
    size_t bytes, overhead;
    hw_share share;
    bool warned;
    bool spoilt; /* something is missing, so there must be no plan */
};

HW_DEFINE_CLEANUP(hw_planner, hw_planner_free)

int hw_planner_new(hw_planner **out, hw_error *err)
{
    HW_AUTO(hw_planner) *planner = malloc(sizeof *planner);
    if (!planner)
        return hw_fail_memory(err);
    *planner = (hw_planner){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .calls = hw_json_new_array(),
        .reads = hw_json_new_array(),
        .first_reads = hw_json_new_object(),
    };
    if (!planner->calls || !planner->reads || !planner->first_reads)
        return hw_fail_memory(err);
    *out = HW_TAKE(planner);
    return 0;
}

void hw_planner_free(hw_planner *planner)
{
    if (!planner)
        return;
    hw_json_free(planner->calls);
    hw_json_free(planner->reads);
    hw_json_free(planner->first_reads);
    hw_share_release(&planner->share);
    hw_file_list_clear(&planner->files);
    free(planner);
}

/* The program may catch its error and carry on, but what it then plans is not what it would do. */
static void spoil(hw_gate *gate, const char *type, const hw_error *why)
{
    hw_gate_stop(gate, type, why->message, false);
    HW_LOCK(&gate->scope.planner->mutex);
    gate->scope.planner->spoilt = true;
}

/* Without the bound arguments: the gate fills those in again when the plan is applied. */
static hw_json *new_entry(const hw_gate_call *call)
{
    const hw_json *arguments = call->modified ? call->modified : call->requested;
    hw_json *entry = hw_json_new_object();
    hw_json_put_text(entry, "tool", call->tool->config->name);
    hw_json_put_text(entry, "effect", hw_effect_name(call->tool->config->effect));
    hw_json_put(entry, "arguments", arguments ? hw_json_copy(arguments) : hw_json_new_object());
    if (call->types)
        hw_json_put(entry, "types", hw_json_copy(call->types));
    if (call->accepts_arrow && call->ran) /* the answer's form depends on it */
        hw_json_put_bool(entry, "arrow", true);
    return entry;
}

/* Takes `entry`, and the call's files. */
static int keep(hw_gate *gate, hw_gate_call *call, hw_json *list, hw_json *entry, hw_error *err)
{
    HW_AUTO(hw_json) *owned = entry;
    HW_AUTO_FREE char *text = hw_json_print(owned);
    if (!text)
        return hw_fail_memory(err);
    size_t size = strlen(text);
    int64_t limit = gate->shared->config->sandbox.max_message_bytes;
    hw_planner *planner = gate->scope.planner;
    size_t overhead = hw_json_overhead(text, size);
    HW_LOCK(&planner->mutex);
    if (planner->bytes + size > (size_t)limit)
        return hw_fail(err, -E2BIG,
                       "the plan's calls and reads are over %s; sandbox.max_message raises that",
                       hw_size_text(limit).text);
    if (hw_plan_pay(&planner->share, planner->bytes + size + planner->overhead + overhead, err) < 0)
        return -E2BIG;
    for (hw_file_list *files = &call->files; files->count > 0; files->count--)
        if (hw_file_list_add(&planner->files, &files->items[files->count - 1], err) < 0)
            return -ENOMEM;
    planner->bytes += size;
    planner->overhead += overhead;
    planner->call_count += list == planner->calls;
    return hw_json_append(list, HW_TAKE(owned)) ? 0 : hw_fail_memory(err);
}

static bool mentions(const hw_json *json, const char *text)
{
    if (hw_strcasestr(hw_json_key(json), text))
        return true;
    if (hw_json_text(json))
        return hw_strcasestr(hw_json_text(json), text) != NULL;
    HW_JSON_EACH (item, json)
        if (mentions(item, text))
            return true;
    return false;
}

/* The run's id is part of what is sought, so no real data is mistaken for a placeholder. */
static bool passes_on_placeholder(const hw_gate *gate, const hw_gate_call *call)
{
    char sought[sizeof PLACEHOLDER + sizeof call->id];
    (void)snprintf(sought, sizeof sought, PLACEHOLDER "%s-", gate->scope.principal.run_id);
    return mentions(call->requested, sought);
}

/* A program that looks again expects to see its changes, and would go on from the old answer. */
static int check_read(hw_planner *planner, hw_gate_call *call, hw_error *err)
{
    if (hw_history_identify(call) < 0)
        return hw_fail_memory(err);
    HW_LOCK(&planner->mutex);
    int64_t planned = (int64_t)planner->call_count;
    const hw_json *first = hw_json_get(planner->first_reads, call->identity.hex);
    if (!first && !hw_json_add(planner->first_reads, call->identity.hex, hw_json_new_int(planned)))
        return hw_fail_memory(err);
    if (hw_json_int(first, planned) == planned)
        return 0;
    return hw_fail(err, -EINVAL,
                   "%s is read again after a planned call, which has changed nothing yet; read it "
                   "once and keep count in the program, or run it without --plan",
                   call->tool->config->name);
}

static bool admit_read(hw_gate *gate, hw_gate_call *call)
{
    int rc = check_read(gate->scope.planner, call, &call->reason);
    if (rc == 0)
        return true;
    call->outcome = HW_OUTCOME_INVALID;
    spoil(gate, rc == -EINVAL ? "PlannedResultError" : "PlanIncomplete", &call->reason);
    return false;
}

bool hw_stage_placeholder(hw_gate *gate, hw_gate_call *call)
{
    if (!gate->scope.planner || !passes_on_placeholder(gate, call))
        return true;
    (void)hw_settle(call, HW_OUTCOME_INVALID,
                    "an argument holds the placeholder of a planned call, which has no result "
                    "until the plan is applied; split the program in two, or run it without "
                    "--plan");
    spoil(gate, "PlannedResultError", &call->reason);
    return false;
}

bool hw_stage_plan(hw_gate *gate, hw_gate_call *call)
{
    hw_planner *planner = gate->scope.planner;
    if (!planner)
        return true;
    if (call->tool->config->effect == HW_EFFECT_READ)
        return admit_read(gate, call);
    if (keep(gate, call, planner->calls, new_entry(call), &call->reason) < 0) {
        call->outcome = HW_OUTCOME_OVER_BUDGET;
        spoil(gate, "PlanIncomplete", &call->reason);
        return false;
    }
    return hw_settle(call, HW_OUTCOME_PLANNED, PLACEHOLDER "%s", call->id);
}

static bool flag_if_stale(hw_gate *gate, hw_gate_call *call)
{
    hw_planner *planner = gate->scope.planner;
    HW_LOCK(&planner->mutex);
    if (!hw_json_first(planner->calls))
        return false;
    call->note = "this read does not reflect the calls planned before it";
    if (!planner->warned)
        hw_events_say(gate->scope.events, "warning",
                      "%s was read after a planned call, and does not reflect it; nor will any "
                      "later read",
                      call->tool->config->name);
    planner->warned = true;
    return true;
}

static int note_read(hw_gate *gate, hw_gate_call *call, hw_error *err)
{
    hw_digest answer;
    int rc =
        hw_plan_digest_answer(gate->shared, call->value, hw_json_get(call->extras, "transfers"),
                              call->reason.message, &answer, err);
    if (rc < 0)
        return rc;
    hw_json *entry = new_entry(call);
    hw_json_put_text(entry, "answer", answer.hex);
    hw_json_put_bool(entry, "stale", flag_if_stale(gate, call));
    return keep(gate, call, gate->scope.planner->reads, entry, err);
}

void hw_epilogue_plan(hw_gate *gate, hw_gate_call *call)
{
    /* While planning, only reads run. A program can act on a failure too, so those count. */
    hw_error why;
    if (gate->scope.planner && call->ran && note_read(gate, call, &why) < 0)
        spoil(gate, "PlanIncomplete", &why);
}

static hw_json *labels_of(hw_gate *gate)
{
    hw_json *labels = hw_exposure_labels(gate->memory->exposure);
    if (!hw_policy_flow(gate->shared->policy))
        hw_json_put_text(labels, HW_UNTRUSTED, HW_BEFORE_FLOW);
    return labels;
}

int hw_planner_seal(hw_planner *planner, hw_gate *gate, hw_json **plan, hw_error *err)
{
    if (planner->spoilt)
        return hw_fail(err, -EINVAL, "the plan is incomplete");
    hw_id id;
    int rc = hw_id_new(&id, err);
    if (rc < 0)
        return rc;
    const hw_principal *principal = &gate->scope.principal;
    const hw_state_config *state = &gate->shared->config->state;
    int64_t now_ms = hw_wall_ms();
    int64_t expires_ms = now_ms + state->plan_lifetime_ms;

    HW_AUTO(hw_json) *document = hw_json_new_object();
    hw_json_put_int(document, "version", HW_PLAN_VERSION);
    hw_json_put_text(document, "id", id.text);
    hw_json_put_text(document, "run_id", principal->run_id);
    hw_json_put_text(document, "caller", principal->caller);
    hw_json_put_text(document, "submitter", gate->scope.submitter);
    hw_json_put(document, "context", hw_json_copy(principal->context));
    hw_json_put_text(document, "program", gate->scope.program);
    if (gate->scope.task && hw_policy_flow(gate->shared->policy))
        hw_json_put_text(document, "task", gate->scope.task);
    if (hw_policy_flow(gate->shared->policy) || hw_json_first(gate->scope.labels))
        hw_json_put(document, "labels", labels_of(gate));
    hw_json_put_text(document, "expires_at", hw_timestamp_of(expires_ms).text);
    hw_json_put(document, "calls", HW_TAKE(planner->calls));
    hw_json_put(document, "reads", HW_TAKE(planner->reads));
    rc = hw_plan_sign(document, gate->shared, err);
    if (rc == 0)
        rc = hw_plans_add(&gate->store, id.text, expires_ms, state->retention_ms, err);
    if (rc == 0)
        rc = hw_files_keep_planned(gate, id.text, &planner->files, err);
    if (rc == 0)
        *plan = HW_TAKE(document);
    return rc;
}
