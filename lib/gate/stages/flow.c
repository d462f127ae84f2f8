/* The stage of `flow`: the labels that results set, and where a run that has them may send things.
 */
#include <string.h>

#include "gate/policy/words.h"
#include "gate/stages.h"

/* Whoever sends runs chooses some, and a conversation keeps them all. */
#define MOST_LABELS 256

static const hw_flow *flow_of(const hw_gate *gate)
{
    return hw_policy_flow(gate->shared->policy);
}

/* ---- Labels ---- */

static int store_labels(hw_gate *gate, hw_error *err)
{
    const hw_label_owners *owners = &gate->scope.owners;
    HW_AUTO(hw_json) *labels = hw_exposure_labels(gate->memory->exposure);
    if (hw_json_count(labels) > MOST_LABELS)
        return hw_fail(err, -E2BIG, "a run and its conversation may have at most %d labels",
                       MOST_LABELS);
    return hw_labels_add(&gate->store, owners, labels, err);
}

static int take_labels(hw_gate *gate, const hw_json *labels, hw_error *err)
{
    HW_JSON_EACH (label, labels)
        if (hw_exposure_label(gate->memory->exposure, hw_json_key(label), hw_json_text(label)) < 0)
            return hw_fail_memory(err);
    return !labels || hw_json_is_whole(labels) ? 0 : hw_fail_memory(err);
}

static int take_stored_labels(hw_gate *gate, hw_error *err)
{
    const hw_gate_scope *scope = &gate->scope;
    HW_AUTO(hw_json) *labels = hw_json_new_object();
    int is_on_record =
        scope->resumes || scope->owners.conversation || (scope->rehearsal && scope->owners.lineage)
            ? hw_labels_load(&gate->store, &scope->owners, labels, err)
            : 1;
    if (is_on_record < 0)
        return is_on_record;
    if ((scope->resumes && !is_on_record) || hw_exposure_has_lost_track(gate->memory->exposure))
        hw_json_put_text(labels, HW_UNTRUSTED, HW_BEFORE_FLOW);
    return take_labels(gate, labels, err);
}

int hw_flow_begin(hw_gate *gate, hw_error *err)
{
    int rc = take_labels(gate, gate->scope.labels, err);
    if (rc < 0 || (!gate->scope.journal && !gate->scope.rehearsal))
        return rc;
    if (!flow_of(gate)) {
        hw_exposure_lose_track(gate->memory->exposure);
        return 0;
    }
    gate->task_names = hw_task_names(gate->scope.task);
    rc = gate->task_names ? take_stored_labels(gate, err) : hw_fail_memory(err);
    return rc < 0 || !gate->scope.owners.lineage ? rc : store_labels(gate, err);
}

/* 1 if any is new, 0, or -ENOMEM. */
static int label_result(hw_gate *gate, const hw_tool *tool)
{
    const hw_flow_config *config = flow_of(gate)->config;
    hw_exposure *exposure = gate->memory->exposure;
    HW_AUTO_FREE char *cause = hw_format("has read %s", tool->config->name);
    if (!cause)
        return -ENOMEM;
    int grown = hw_globs_name(config->trusted, HW_ACTION_ALLOW, tool)
                    ? 0
                    : hw_exposure_label(exposure, HW_UNTRUSTED, cause);
    HW_JSON_EACH (globs, config->labels)
        if (grown >= 0 && hw_globs_name(globs, HW_ACTION_ASK, tool))
            grown = hw_exposure_label(exposure, hw_json_key(globs), cause) ?: grown;
    return grown;
}

static void fill_sets(hw_gate *gate, const char *tool, const hw_json *value)
{
    HW_AUTO(hw_json) *tree = NULL;
    HW_JSON_EACH (set, flow_of(gate)->config->sets)
        HW_JSON_EACH (source, set) {
            if (strcmp(hw_json_get_text(source, "tool", ""), tool) != 0)
                continue;
            tree = tree ?: hw_lookup_read_value(value);
            hw_exposure_collect(gate->memory->exposure, source, tree);
        }
}

/* The words of a failure are a result too. They are on record before the program has them. */
void hw_epilogue_flow(hw_gate *gate, hw_gate_call *call)
{
    if (!flow_of(gate) || (!call->ran && call->outcome != HW_OUTCOME_REPLAYED))
        return;
    hw_error why;
    int rc = label_result(gate, call->tool);
    if (rc != 0)
        rc = rc < 0 ? hw_fail_memory(&why) : store_labels(gate, &why);
    if (rc < 0) {
        hw_json_free(HW_TAKE(call->value));
        hw_json_free(HW_TAKE(call->extras));
        hw_error_set(&call->reason, "its result is withheld, since its labels cannot be stored");
        hw_gate_stop(gate, HW_STATE_ERROR, why.message, true);
    } else if (call->value && !call->tool->config->is_own) {
        fill_sets(gate, call->tool->config->name, call->value);
    }
}

/* ---- Sets ---- */

/* One call, as it is held against its sink. */
typedef struct fitting {
    hw_gate *gate;
    hw_gate_call *call;
    const hw_sink_config *sink;
    hw_buf path;
    hw_error why;
} fitting;

static bool needs_no_arguments(const hw_tool *tool)
{
    HW_JSON_EACH (name, hw_json_get(tool->config->parameters, "required"))
        if (!hw_json_get(tool->config->bind, hw_json_text(name) ?: ""))
            return false;
    return tool->config->effect == HW_EFFECT_READ;
}

/* The program need not have listed the contacts itself. Returns whether the host has now. */
static bool fetch(const fitting *f, const char *name)
{
    hw_gate *gate = f->gate;
    const hw_tool *tool = hw_registry_find(gate->shared->registry, name);
    if (!tool || !needs_no_arguments(tool))
        return false;
    HW_LOCK(&gate->policy_mutex);
    gate->fetched = gate->fetched ?: hw_json_new_object();
    if (hw_json_get(gate->fetched, name))
        return true;
    HW_AUTO(hw_json) *arguments = hw_json_new_object();
    HW_AUTO(hw_json) *result = NULL;
    hw_lookup lookup = { .tool = name, .arguments = arguments };
    if (!arguments || hw_lookup_make(gate, f->call, &lookup, &result, NULL) < 0)
        return false;
    fill_sets(gate, name, result);
    hw_json_put_bool(gate->fetched, name, true);
    return true;
}

static bool is_or_lists(const hw_json *values, const char *value)
{
    HW_JSON_EACH (item, hw_json_is(values, HW_JSON_ARRAY) ? values : NULL)
        if (is_or_lists(item, value))
            return true;
    return hw_json_scalar_text(values) && strcmp(hw_json_scalar_text(values), value) == 0;
}

static hw_verdict task_names(const fitting *f, const char *value)
{
    const hw_rehearsal *rehearsal = f->gate->scope.rehearsal;
    if (rehearsal && rehearsal->lacks_task)
        return HW_UNDECIDED;
    return hw_task_has_name(f->gate->task_names, value) ? HW_HOLDS : HW_FAILS;
}

static hw_verdict source_has(const fitting *f, const hw_json *source, const char *value,
                             bool may_fetch)
{
    const char *word = hw_json_text(source);
    const char *tool = hw_json_get_text(source, "tool", NULL);
    if (word && strcmp(word, HW_TASK_SET) == 0)
        return task_names(f, value);
    if (!tool)
        return is_or_lists(word ? hw_json_get_path(f->gate->who, word)
                                : hw_json_get(source, "values"),
                           value)
                   ? HW_HOLDS
                   : HW_FAILS;
    bool is_complete = may_fetch && fetch(f, tool);
    if (hw_exposure_holds(f->gate->memory->exposure, source, value))
        return HW_HOLDS;
    return f->gate->scope.rehearsal && !is_complete ? HW_UNDECIDED
                                                    : HW_FAILS; /* it has no results */
}

static hw_verdict sets_have(const fitting *f, const hw_json *names, const char *value,
                            bool may_fetch)
{
    hw_verdict verdict = HW_FAILS;
    HW_JSON_EACH (name, names) {
        const hw_json *set = hw_json_get(flow_of(f->gate)->config->sets, hw_json_text(name));
        /* The name of the one set that is built in is its source too. */
        for (const hw_json *source = set ? hw_json_first(set) : name; source;
             source = set ? hw_json_next(source) : NULL) {
            hw_verdict found = source_has(f, source, value, may_fetch);
            if (found == HW_HOLDS)
                return found;
            verdict = found == HW_FAILS ? verdict : found;
        }
    }
    return verdict;
}

/* ---- Whether the arguments fit ---- */

static hw_verdict explain_stranger(fitting *f, const hw_json *names, hw_verdict verdict)
{
    HW_AUTO_BUF hw_buf sets = { 0 };
    HW_JSON_EACH (name, names) {
        bool is_task = strcmp(hw_json_text(name), HW_TASK_SET) == 0;
        hw_buf_printf(&sets, "%s%s%s", sets.size ? " or " : "",
                      is_task ? "named in the " : "among the ", hw_json_text(name));
    }
    return hw_fail(&f->why, verdict, "'%s' %s %s", hw_buf_text(&f->path),
                   verdict == HW_FAILS ? "is not" : "may not be", hw_buf_text(&sets));
}

static hw_verdict fit_target(fitting *f, const hw_json *names, const hw_json *value)
{
    hw_verdict verdict = HW_HOLDS;
    if (hw_json_is(value, HW_JSON_ARRAY) || hw_json_is(value, HW_JSON_NULL)) {
        HW_JSON_EACH (item, value)
            verdict = verdict == HW_HOLDS ? fit_target(f, names, item) : verdict;
        return verdict;
    }
    const char *text = hw_json_scalar_text(value);
    if (text && sets_have(f, names, text, false) == HW_HOLDS)
        return HW_HOLDS;
    verdict = text ? sets_have(f, names, text, true) : HW_FAILS;
    return verdict == HW_HOLDS ? verdict : explain_stranger(f, names, verdict);
}

static bool has_link(const fitting *f, const hw_json *value)
{
    const hw_pattern *links = flow_of(f->gate)->links;
    HW_JSON_EACH (item, value)
        if (hw_text_has_link(links, hw_json_key(item), f->gate->task_names) || has_link(f, item))
            return true;
    return hw_json_printed(value) ||
           hw_text_has_link(links, hw_json_text(value) ?: "", f->gate->task_names);
}

static bool leads_to(const char *path, const char *listed)
{
    size_t size = strlen(path);
    return strncmp(listed, path, size) == 0 && (listed[size] == '.' || listed[size] == '[');
}

static bool has_listed_parts(const hw_sink_config *sink, const char *path)
{
    HW_JSON_EACH (target, sink->in)
        if (leads_to(path, hw_json_key(target)))
            return true;
    HW_JSON_EACH (text, sink->free)
        if (leads_to(path, hw_json_text(text)))
            return true;
    return false;
}

static hw_verdict fit_value(fitting *f, const hw_json *value);

static hw_verdict fit_part(fitting *f, const char *joint, const char *key, const hw_json *value)
{
    size_t outer = f->path.size;
    hw_buf_printf(&f->path, "%s%s", joint, key);
    /* Such a key could pass for a path, or for words of the host's in a question. */
    hw_verdict verdict = f->path.failed || (*joint != '[' && strpbrk(key, ".['"))
                             ? hw_fail(&f->why, HW_FAILS, "an argument has an unusual name")
                             : fit_value(f, value);
    hw_buf_resize(&f->path, outer);
    return verdict;
}

static hw_verdict fit_value(fitting *f, const hw_json *value)
{
    const char *path = hw_buf_text(&f->path);
    const hw_json *names = hw_json_get(f->sink->in, path);
    bool is_list = hw_json_is(value, HW_JSON_ARRAY);
    if (names)
        return fit_target(f, names, value);
    if (hw_json_has_text(f->sink->free, path))
        return has_link(f, value) ? hw_fail(&f->why, HW_FAILS, "'%s' has a link", path) : HW_HOLDS;
    if (hw_json_is(value, HW_JSON_NULL) || (is_list && !hw_json_first(value)))
        return HW_HOLDS;
    if (!(is_list || hw_json_is(value, HW_JSON_OBJECT)) || !has_listed_parts(f->sink, path))
        return hw_fail(&f->why, HW_FAILS, "'%.64s' is not listed under flow.sinks", path);
    hw_verdict verdict = HW_HOLDS;
    HW_JSON_EACH (item, value)
        if (verdict == HW_HOLDS)
            verdict = fit_part(f, is_list ? "[]" : ".", is_list ? "" : hw_json_key(item), item);
    return verdict;
}

static bool is_hosts_choice(const hw_tool *tool, const hw_json *argument)
{
    const char *name = hw_json_key(argument);
    const hw_json *schema = hw_json_get(hw_json_get(tool->config->parameters, "properties"), name);
    const hw_json *usual = hw_json_get(schema, "default");
    return hw_json_get(tool->config->bind, name) || (usual && hw_json_equal(usual, argument) == 1);
}

static hw_verdict fit_call(fitting *f)
{
    const hw_tool *tool = f->call->tool;
    if (!f->sink)
        return hw_fail(&f->why, HW_FAILS, "%s %s", tool->config->name,
                       tool->config->effect == HW_EFFECT_READ ? "can send things out" : "writes");
    hw_verdict verdict = HW_HOLDS;
    HW_JSON_EACH (argument, f->call->arguments)
        if (verdict == HW_HOLDS && !is_hosts_choice(tool, argument))
            verdict = fit_part(f, "", hw_json_key(argument), argument);
    return verdict;
}

/* ---- The stage ---- */

static void object(hw_gate *gate, hw_gate_call *call, hw_action action, const char *setting,
                   const hw_error *why)
{
    hw_object(
        gate, call,
        &(hw_objection){ action, flow_of(gate)->config->mode, setting, .reason = why->message });
}

static void check_forbidden_labels(hw_gate *gate, hw_gate_call *call)
{
    const hw_flow_config *config = flow_of(gate)->config;
    for (const hw_sink_config *s = config->sinks; s < config->sinks + config->sink_count; s++)
        HW_JSON_EACH (label, s->not_after) {
            hw_error why;
            if (!hw_glob_names(hw_json_key(s->definition), HW_ACTION_ASK, call->tool) ||
                !hw_exposure_has(gate->memory->exposure, hw_json_text(label), &why))
                continue;
            hw_error_set(&why, "the run has the label %s, since it %s", hw_json_text(label),
                         why.message);
            object(gate, call, HW_ACTION_ASK, "flow.sinks.not_after", &why);
            return;
        }
}

/* A plan's calls were judged before its review, and its reads have been made once already. */
bool hw_stage_flow(hw_gate *gate, hw_gate_call *call)
{
    const hw_flow *flow = flow_of(gate);
    if (!flow || gate->scope.plan_reviewer || !hw_flow_is_sink(flow, call->tool))
        return true;
    hw_error cause;
    if (hw_exposure_has(gate->memory->exposure, HW_UNTRUSTED, &cause)) {
        fitting f = { gate, call, .sink = hw_flow_find_sink(flow, call->tool) };
        hw_verdict verdict = fit_call(&f);
        hw_buf_clear(&f.path);
        if (verdict != HW_HOLDS) {
            hw_error_set(&f.why, "%s, and the run %s", f.why.message, cause.message);
            object(gate, call, verdict == HW_FAILS ? HW_ACTION_ASK : HW_ACTION_AUTO,
                   f.sink ? "flow.sinks" : "flow", &f.why);
        }
    }
    check_forbidden_labels(gate, call);
    return true;
}
