/* Feeds a run's anomalies, and reacts to their anomalies. */
#include <string.h>

#include "gate/review/review.h"
#include "gate/stages/anomalies.h"

/* Under `log`, for each kind of anomaly: one kind cannot then drown out another. */
#define MAX_WARNINGS 5

typedef struct hw_health {
    hw_reaction reaction;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t decided;
    bool deciding; /* on an anomaly; meanwhile, further calls wait */
    hw_anomalies *anomalies;
    bool ongoing[HW_ANOMALY_COUNT];
    size_t episodes[HW_ANOMALY_COUNT];
} hw_health;

HW_DEFINE_CLEANUP(hw_health, hw_health_free)

int hw_health_new(const hw_health_config *config, hw_health **out, hw_error *err)
{
    HW_AUTO(hw_health) *health = malloc(sizeof *health);
    if (!health)
        return hw_fail_memory(err);
    *health = (hw_health){
        .reaction = config->on_anomaly,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .decided = PTHREAD_COND_INITIALIZER,
    };
    int rc = hw_anomalies_new(config, &health->anomalies, err);
    if (rc == 0)
        *out = HW_TAKE(health);
    return rc;
}

void hw_health_free(hw_health *health)
{
    if (!health)
        return;
    hw_anomalies_free(health->anomalies);
    free(health);
}

/* The functions up to react() are called with the mutex held. */

static void announce(hw_gate *gate, const hw_gate_call *call, hw_anomaly anomaly)
{
    hw_error what;
    (void)hw_anomalies_show(gate->health->anomalies, anomaly, &what);
    HW_AUTO(hw_json) *record = hw_json_new_object();
    hw_json_put_text(record, "message", what.message);
    hw_json_put_text(record, "kind", hw_anomaly_name(anomaly));
    hw_json_put_text(record, "call_id", call->id);
    hw_json_put_text(record, "tool", call->tool->config->name);
    hw_events_post_json(gate->scope.events, "warning", record);
    (void)hw_gate_journal(gate, "anomaly", record, NULL); /* a failure halts the run */
}

static void announce_new_episodes(hw_gate *gate, const hw_gate_call *call)
{
    hw_health *health = gate->health;
    for (hw_anomaly anomaly = 0; anomaly < HW_ANOMALY_COUNT; anomaly++) {
        bool known = health->ongoing[anomaly];
        health->ongoing[anomaly] = hw_anomalies_show(health->anomalies, anomaly, NULL);
        if (known || !health->ongoing[anomaly])
            continue;
        if (++health->episodes[anomaly] <= MAX_WARNINGS || health->reaction != HW_REACTION_LOG)
            announce(gate, call, anomaly);
    }
}

/* What a reviewer was asked about before a suspension, with which the watching starts afresh. */
static const char *held_anomaly(const hw_gate_call *call)
{
    return hw_json_get_text(call->held.requests[HW_QUESTION_ANOMALY].request, "reason", NULL);
}

/* Gives up the mutex meanwhile. Unless a reviewer lets the run go on, it is halted. */
static bool decide(hw_gate *gate, hw_gate_call *call, const char *what)
{
    hw_health *health = gate->health;
    health->deciding = true;
    pthread_mutex_unlock(&health->mutex);

    hw_error why = { "" };
    bool asks = health->reaction == HW_REACTION_ESCALATE || held_anomaly(call);
    hw_topic topic = { .call = call, .question = HW_QUESTION_ANOMALY };
    bool excused = asks && hw_review_escalate(gate, topic, what, &why) > 0;
    if (!excused && !call->is_suspended) {
        (void)hw_settle(call, HW_OUTCOME_DENIED, "%s%s%s", what, asks ? "; not excused: " : "",
                        why.message);
        /* A run that ended while its reviewer was being asked keeps its own status. */
        if (!hw_gate_is_closed(gate))
            hw_gate_stop(gate, "Anomaly", call->reason.message, true);
    }

    pthread_mutex_lock(&health->mutex);
    health->deciding = false;
    pthread_cond_broadcast(&health->decided);
    return excused;
}

/* An anomaly among results is known only after its last call, so it meets the next one here. */
static bool react(hw_gate *gate, hw_gate_call *call)
{
    hw_health *health = gate->health;
    for (hw_anomaly anomaly = 0; anomaly < HW_ANOMALY_COUNT; anomaly++) {
        hw_error what;
        if (!hw_anomalies_show(health->anomalies, anomaly, &what))
            continue;
        if (!decide(gate, call, what.message))
            return false;
        hw_anomalies_reset(health->anomalies, anomaly);
        health->ongoing[anomaly] = false;
    }
    return true;
}

static uint64_t fingerprint_of(const hw_gate_call *call)
{
    char digits[17] = "";
    memcpy(digits, call->identity.hex, sizeof digits - 1);
    return strtoull(digits, NULL, 16);
}

bool hw_stage_health(hw_gate *gate, hw_gate_call *call)
{
    if (gate->scope.plan_reviewer)
        return true;
    if (hw_history_identify(call) < 0)
        return hw_settle(call, HW_OUTCOME_DENIED, "the host ran out of memory");

    hw_health *health = gate->health;
    HW_LOCK(&health->mutex);
    /* That review has a deadline and ends with the run, so this wait does too. */
    while (health->deciding)
        pthread_cond_wait(&health->decided, &health->mutex);
    if (health->reaction != HW_REACTION_LOG && hw_gate_is_closed(gate))
        return hw_settle(call, HW_OUTCOME_DENIED, "the run had ended");
    if (held_anomaly(call)) {
        hw_error what;
        hw_error_set(&what, "%s", held_anomaly(call));
        return decide(gate, call, what.message);
    }
    hw_anomalies_note_call(health->anomalies, fingerprint_of(call));
    announce_new_episodes(gate, call);
    return health->reaction == HW_REACTION_LOG || react(gate, call);
}

/* Zero and false are answers. */
static bool is_empty(const hw_json *value)
{
    if (hw_json_is(value, HW_JSON_ARRAY) || hw_json_is(value, HW_JSON_OBJECT))
        return !hw_json_first(value);
    return hw_json_text(value) ? !*hw_json_text(value) : hw_json_is(value, HW_JSON_NULL);
}

static hw_result_kind result_of(const hw_gate_call *call)
{
    if (call->outcome == HW_OUTCOME_ERROR || call->outcome == HW_OUTCOME_UNKNOWN)
        return HW_RESULT_ERROR;
    /* A write is useful whatever it returns. */
    bool read = call->outcome == HW_OUTCOME_OK && call->tool->config->effect == HW_EFFECT_READ;
    return read && is_empty(call->value) ? HW_RESULT_EMPTY : HW_RESULT_USEFUL;
}

void hw_epilogue_health(hw_gate *gate, hw_gate_call *call)
{
    if (gate->scope.plan_reviewer || call->outcome >= HW_OUTCOME_DENIED)
        return;
    HW_LOCK(&gate->health->mutex);
    hw_anomalies_note_result(gate->health->anomalies, result_of(call));
    announce_new_episodes(gate, call);
}
