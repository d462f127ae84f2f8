#include "run/rehearsal.h"

#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "gate/advice.h"
#include "journal/audit.h"
#include "redact/redactor.h"
#include "run/gating.h"
#include "store/totals.h"

#define MOST_ROWS 10000
/* The rest of the rows are kept for calls that would not simply be allowed, as they were. */
#define MOST_QUIET_ROWS 1000

/* A run whose end has not been read yet. */
typedef struct past_run {
    LIST_ENTRY(past_run) link;
    hw_json *start; /* its record, which the next members borrow from */
    hw_run_request request;
    hw_rehearsal rehearsal;
    hw_gating gating;
    const char *lineage;
    hw_json *calls; /* by id, what is known of each that has no outcome yet */
} past_run;

typedef struct reading {
    hw_runtime *runtime;
    const hw_journal_rehearsal *what;
    hw_toolset *tools;
    hw_gate_shared shared;
    LIST_HEAD(, past_run) runs;
    hw_json *lineages; /* by the id of a run or a session, unless it is that id itself */
    hw_json *tasks;    /* by id, the text of each that has not ended */
    hw_json *memories; /* by lineage, if approval.policy is to know of its calls */
    hw_json *report;
    int64_t run_count, rows;
} reading;

static const char *text_in(const hw_json *record, const char *key)
{
    return hw_json_get_text(record, key, "");
}

static void past_run_free(past_run *run)
{
    hw_gating_clear(&run->gating);
    hw_gate_memory_free(run->request.memory);
    hw_json_free(run->start);
    hw_json_free(run->calls);
    free(run);
}

static void reading_clear(reading *r)
{
    for (past_run *run = LIST_FIRST(&r->runs), *next; run; run = next) {
        next = LIST_NEXT(run, link);
        past_run_free(run);
    }
    hw_store_free(r->shared.store);
    hw_toolset_release(r->tools);
    hw_json_free(r->lineages);
    hw_json_free(r->tasks);
    hw_json_free(r->memories);
    hw_json_free(r->report);
}

/* ---- Calls ---- */

static int64_t time_of(const hw_json *record)
{
    const char *text = text_in(record, "time");
    int fields[7] = { 0 }; /* from the year to the millisecond, with one character between */
    for (size_t i = 0; *text && i < HW_COUNT(fields); text++) {
        if (*text >= '0' && *text <= '9')
            fields[i] = fields[i] % 1000 * 10 + (*text - '0');
        else
            i++;
    }
    struct tm parts = { .tm_year = fields[0] - 1900,
                        .tm_mon = fields[1] - 1,
                        .tm_mday = fields[2],
                        .tm_hour = fields[3],
                        .tm_min = fields[4],
                        .tm_sec = fields[5] };
    return timegm(&parts) * 1000 + fields[6];
}

static hw_outcome outcome_named(const char *name)
{
    hw_outcome outcome = HW_OUTCOME_OK;
    while (outcome < HW_OUTCOME_INVALID && strcmp(hw_outcome_name(outcome), name) != 0)
        outcome++;
    return outcome;
}

/* What the settings of the time made of it. */
static const char *action_then(const hw_json *call, hw_outcome outcome)
{
    bool is_unreviewed =
        hw_json_get_path(call, "record.needed_review") && outcome != HW_OUTCOME_PLANNED;
    if (hw_json_get(call, "was_asked") || is_unreviewed ||
        strcmp(text_in(hw_json_get(call, "record"), "decision"), "approved") == 0)
        return "ask";
    if (outcome == HW_OUTCOME_INVALID)
        return "invalid";
    return outcome >= HW_OUTCOME_DENIED ? "deny" : "allow";
}

/* A mask need not fit where the value did. */
static void note_masks(hw_json *verdict, const hw_json *record)
{
    HW_AUTO_FREE char *text = hw_json_print(hw_json_get(record, "arguments"));
    if (!hw_json_get(record, "arguments_truncated") && text && !strstr(text, HW_MASK_OPENING))
        return;
    hw_json_put_bool(verdict, "masked", true);
    if (strcmp(text_in(verdict, "action"), "invalid") == 0 &&
        hw_json_text(hw_json_get(verdict, "effect")))
        hw_json_put_text(verdict, "action", "undecided");
}

/* Its reviewer sees every call of a plan, whatever the rules say. */
static void note_plan(hw_json *verdict, const past_run *run, hw_outcome outcome)
{
    bool is_applied = strcmp(text_in(run->start, "kind"), "apply") == 0 &&
                      strcmp(text_in(verdict, "effect"), "read") != 0;
    if (outcome == HW_OUTCOME_PLANNED && strcmp(text_in(verdict, "action"), "ask") == 0)
        hw_json_put_text(verdict, "action", "allow");
    if (is_applied && strcmp(text_in(verdict, "action"), "allow") == 0) {
        hw_json_put_text(verdict, "action", "ask");
        hw_json_put_text(verdict, "reason", "it is part of a plan");
    }
}

static void count(hw_json *counts, const char *key)
{
    hw_json_put_int(counts, key, hw_json_int(hw_json_get(counts, key), 0) + 1);
}

/* Takes `verdict`. */
static void add_row(reading *r, hw_json *verdict, const hw_json *record, const char *was)
{
    static const char *const keys[] = { "call_id", "run_id", "time", "arguments" };
    HW_AUTO(hw_json) *row = verdict;
    const char *action = text_in(row, "action");
    bool has_changed = strcmp(action, was) != 0 && strcmp(action, "undecided") != 0;
    bool is_quiet = !has_changed && strcmp(action, "allow") == 0 && !hw_json_get(row, "logged");
    count(hw_json_get(r->report, "counts"), action);
    if (has_changed)
        count(r->report, "changed");
    if (r->rows >= (is_quiet ? MOST_QUIET_ROWS : MOST_ROWS)) {
        count(r->report, "calls_left_out");
        return;
    }
    r->rows++;
    hw_json_put_text(row, "was", was);
    for (size_t i = 0; i < HW_COUNT(keys); i++)
        hw_json_put(row, keys[i], hw_json_copy(hw_json_get(record, keys[i])));
    hw_json_append(hw_json_get(r->report, "calls"), HW_TAKE(row));
}

static int judge(reading *r, past_run *run, const hw_json *call, hw_outcome outcome, hw_error *err)
{
    const hw_json *record = hw_json_get(call, "record");
    hw_past_call past = {
        .tool = hw_json_get_text(record, "tool", NULL),
        .id = hw_json_get_text(record, "idempotency_key", text_in(record, "call_id")),
        .arguments = hw_json_get(record, "arguments"),
        .outcome = outcome,
    };
    if (!past.tool || !hw_json_is(past.arguments, HW_JSON_OBJECT))
        return 0;
    run->rehearsal.at_ms = time_of(record);
    run->rehearsal.lookups = hw_json_get(call, "lookups");
    hw_json *verdict = hw_gate_advise_past(run->gating.gate, &past);
    if (!verdict)
        return hw_fail_memory(err);
    note_masks(verdict, record);
    note_plan(verdict, run, outcome);
    if (hw_json_get(call, "was_edited") && strcmp(text_in(verdict, "action"), "allow") == 0) {
        hw_json_put_text(verdict, "action", "undecided");
        hw_json_put_text(
            verdict, "reason",
            "a reviewer's edit would be allowed; the journal lacks what was asked for");
    }
    add_row(r, verdict, record, action_then(call, outcome));
    hw_gate_state state = hw_gate_observe(run->gating.gate);
    return state.stop ? hw_fail(err, -EIO, "%s", state.stop_message) : 0;
}

static int read_of_call(reading *r, past_run *run, const hw_json *record, hw_error *err)
{
    const char *type = text_in(record, "type");
    const char *id = text_in(record, "call_id");
    hw_json *call =
        hw_json_get(run->calls, id) ?: hw_json_add(run->calls, id, hw_json_new_object());
    if (!call)
        return hw_fail_memory(err);
    if (strcmp(type, "lookup") == 0)
        hw_json_append(hw_json_get(call, "lookups")
                           ?: hw_json_add(call, "lookups", hw_json_new_array()),
                       hw_json_copy(record));
    if (strcmp(type, "approval") == 0 && strcmp(text_in(record, "kind"), "call") == 0)
        hw_json_put_bool(call, "was_asked", true);
    if (hw_json_get(record, "modified_arguments"))
        hw_json_put_bool(call, "was_edited", true);
    if (hw_json_get(record, "decision") && hw_json_get(record, "arguments"))
        hw_json_put(call, "record", hw_json_copy(record));
    if (strcmp(type, "outcome") != 0)
        return 0;
    HW_AUTO(hw_json) *ended = hw_json_take(run->calls, id);
    return judge(r, run, ended, outcome_named(text_in(record, "outcome")), err);
}

static int read_resolution(reading *r, const hw_json *record, hw_error *err)
{
    if (strcmp(text_in(record, "resolution"), "did_not_happen") != 0)
        return 0;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, r->shared.store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = hw_totals_release(&txn, text_in(record, "call_id"), err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

/* ---- Runs ---- */

static const char *lineage_of(const reading *r, const char *id)
{
    return hw_json_get_text(r->lineages, id, id);
}

static const char *find_lineage(reading *r, const hw_json *start)
{
    const char *id = text_in(start, "run_id");
    const char *session = hw_json_get_text(hw_json_get(start, "session"), "id", NULL);
    const char *first = hw_json_get_text(start, "task_id", NULL) ?: session;
    first = first ?: hw_json_get_text(start, "resumes", hw_json_get_text(start, "plan_id", NULL));
    if (first && !hw_json_get(r->lineages, id))
        hw_json_put_text(r->lineages, id, lineage_of(r, first));
    return lineage_of(r, id);
}

static void take_labels(const reading *r, past_run *run)
{
    const hw_json *start = run->start;
    hw_json *labels = run->gating.labels;
    HW_JSON_EACH (label, hw_json_get(start, "labels"))
        if (hw_json_text(label))
            hw_json_put(labels, hw_json_key(label), hw_json_copy(label));
    bool has_data = hw_json_get(start, "has_data") || hw_json_first(hw_json_get(start, "inputs"));
    if (has_data && r->runtime->config->flow.is_on && !hw_json_get(labels, HW_UNTRUSTED))
        hw_json_put_text(labels, HW_UNTRUSTED, "was given inputs");
}

static int open_gate(reading *r, past_run *run, hw_error *err)
{
    const hw_json *start = run->start;
    const char *task_id = hw_json_get_text(start, "task_id", NULL);
    const hw_json *memory = hw_json_get(r->memories, run->lineage);
    run->request.caller = text_in(start, "caller");
    run->request.context =
        hw_json_get(start, "context") ?: hw_json_put(run->start, "context", hw_json_new_object());
    run->request.delegated = hw_json_is_true(hw_json_get(start, "delegated"));
    run->request.task = task_id ? hw_json_get_text(r->tasks, task_id, NULL) : NULL;
    run->rehearsal.makes_lookups = r->what->makes_lookups;
    run->rehearsal.lacks_task = hw_json_get(start, "has_task") || (task_id && !run->request.task);
    int rc = hw_gate_memory_new(r->runtime->config, &run->request.memory, err);
    if (rc == 0 && memory)
        rc = hw_gate_memory_restore(run->request.memory, memory, err);
    if (rc == 0)
        rc = hw_gating_rehearse(&run->gating, r->runtime, &run->request, &run->rehearsal, err);
    if (rc < 0)
        return rc;
    take_labels(r, run);
    hw_gate_scope *scope = &run->gating.scope;
    scope->principal.run_id = text_in(start, "run_id");
    scope->cancel_fd = r->what->cancel_fd;
    scope->owners =
        (hw_label_owners){ run->lineage, hw_json_get_text(start, "conversation", NULL), 0 };
    return hw_gate_new(&r->shared, scope, &run->gating.gate, err);
}

static int begin_run(reading *r, const hw_json *record, hw_error *err)
{
    const char *lineage = find_lineage(r, record);
    r->run_count += !hw_json_get(record, "continues") && !hw_json_get(record, "task_id");
    if (strcmp(text_in(record, "kind"), "ask") == 0) { /* only its programs make calls */
        if (*text_in(record, "task"))
            hw_json_put_text(r->tasks, text_in(record, "run_id"), text_in(record, "task"));
        return 0;
    }
    past_run *run = calloc(1, sizeof *run);
    if (!run)
        return hw_fail_memory(err);
    LIST_INSERT_HEAD(&r->runs, run, link);
    run->start = hw_json_copy(record);
    run->calls = hw_json_new_object();
    hw_json_free(hw_json_take(run->start, "program"));
    run->lineage = hw_json_text(hw_json_put(run->start, "lineage", hw_json_new_text(lineage)));
    return run->lineage && run->calls ? open_gate(r, run, err) : hw_fail_memory(err);
}

/* A call that has begun and has no outcome may have happened. */
static int end_run(reading *r, past_run *run, hw_error *err)
{
    int rc = 0;
    HW_JSON_EACH (call, run->calls)
        rc = rc < 0 ? rc : judge(r, run, call, HW_OUTCOME_UNKNOWN, err);
    if (r->memories)
        hw_json_put(r->memories, run->lineage, hw_gate_memory_save(run->request.memory));
    LIST_REMOVE(run, link);
    past_run_free(run);
    return rc;
}

static int read_record(reading *r, const hw_json *record, hw_error *err)
{
    const char *type = text_in(record, "type");
    const char *id = text_in(record, "run_id");
    past_run *run = LIST_FIRST(&r->runs);
    while (run && strcmp(text_in(run->start, "run_id"), id) != 0)
        run = LIST_NEXT(run, link);
    if (strcmp(type, "resolved") == 0)
        return read_resolution(r, record, err);
    bool is_start = strcmp(type, "run_start") == 0;
    bool is_end = strcmp(type, "run_end") == 0 || strcmp(type, "recovery") == 0;
    if (run && !is_start && !is_end)
        return hw_json_get(record, "call_id") ? read_of_call(r, run, record, err) : 0;
    int rc = run ? end_run(r, run, err) : 0;
    if (is_end && strcmp(text_in(record, "status"), "suspended") != 0)
        hw_json_free(hw_json_take(r->tasks, id));
    return rc == 0 && is_start ? begin_run(r, record, err) : rc;
}

typedef struct visit {
    reading *reading;
    int rc;
    hw_error *err;
} visit;

static int visit_record(const char *line, void *context)
{
    visit *v = context;
    HW_AUTO(hw_json) *record = NULL;
    v->rc = hw_flag_is_raised(v->reading->what->cancel_fd)
                ? hw_fail(v->err, -ECANCELED, "cancelled")
                : hw_json_parse_text(line, &record, v->err);
    if (v->rc == 0)
        v->rc = read_record(v->reading, record, v->err);
    return v->rc < 0;
}

static int read_journal(reading *r, hw_error *err)
{
    HW_AUTO(hw_json) *filter = hw_json_new_object();
    if (r->what->run_id)
        hw_json_put_text(filter, "run_id", r->what->run_id);
    visit v = { r, 0, err };
    int rc = hw_json_is_whole(filter) ? hw_journal_read(r->what->dir, filter, visit_record, &v, err)
                                      : hw_fail_memory(err);
    rc = v.rc ?: rc;
    while (rc >= 0 && LIST_FIRST(&r->runs))
        rc = end_run(r, LIST_FIRST(&r->runs), err);
    return rc;
}

int hw_rehearse_journal(hw_runtime *runtime, const hw_journal_rehearsal *what, hw_json **report,
                        hw_error *err)
{
    static const char blank[] =
        "{\"runs\":0,\"counts\":{\"allow\":0,\"ask\":0,\"deny\":0,\"invalid\":0,\"undecided\":0},"
        "\"changed\":0,\"calls\":[],\"calls_left_out\":0}";
    bool has_policy = runtime->config->approval.policy.handler.kind != HW_HANDLER_AUTO;
    __attribute__((cleanup(reading_clear))) reading r = {
        .runtime = runtime,
        .what = what,
        .lineages = hw_json_new_object(),
        .tasks = hw_json_new_object(),
        .memories = has_policy ? hw_json_new_object() : NULL,
    };
    int rc = hw_toolbox_acquire(runtime->toolbox, NULL, what->cancel_fd, &r.tools, err);
    if (rc < 0)
        return rc;
    r.shared = r.tools->shared;
    r.shared.store = NULL;
    rc = hw_store_new_scratch(runtime->store, &r.shared.store, err);
    if (rc == 0)
        rc = hw_json_parse_text(blank, &r.report, err);
    if (rc == 0)
        rc = read_journal(&r, err);
    if (rc < 0)
        return rc;
    if (r.run_count == 0 && r.rows == 0)
        return hw_fail(err, -EINVAL, "the journal in %s has no run%s%.64s", what->dir,
                       what->run_id ? " " : "", what->run_id ?: "");
    hw_json_put_int(r.report, "runs", r.run_count);
    if (!hw_json_is_whole(r.lineages) || !hw_json_is_whole(r.tasks))
        return hw_fail_memory(err);
    *report = HW_TAKE(r.report);
    return 0;
}
