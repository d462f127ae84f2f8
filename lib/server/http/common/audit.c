#include "server/http/common/log.h"

#include <sys/param.h>

#include "base/os/deadline.h"
#include "server/http/common/state.h"

#define FRESH_FOR_MS 60000
/* However long the journal, verifying it takes at most a tenth of one processor. */
#define REST_PER_WORK 10

struct http_audit {
    pthread_mutex_t mutex;
    pthread_t thread;
    bool has_thread, verifying;
    hw_deadline fresh;
    hw_json *last;
};

static hw_json *new_state(const char *state, const char *checked_at, const hw_json *report,
                          const char *error)
{
    const hw_json *notes = hw_json_get(report, "notes");
    hw_json *out = hw_json_new_object();
    hw_json_put_text(out, "state", state);
    hw_json_put_text(out, "checked_at", checked_at);
    hw_json_put_int(out, "records", hw_json_int(hw_json_get(report, "records"), 0));
    hw_json_put(out, "fault", hw_json_copy(hw_json_get(report, "fault")));
    hw_json_put(out, "notes", notes ? hw_json_copy(notes) : hw_json_new_array());
    hw_json_put_text(out, "error", error);
    return out;
}

static hw_json *verify(void)
{
    hw_timestamp now = hw_timestamp_of(hw_wall_ms());
    HW_AUTO_FREE char *text = NULL;
    HW_AUTO(hw_json) *report = NULL;
    hw_error why;
    /* The usual folder is ours. Naming it would make a journal without records an error. */
    if (hw_audit_verify(NULL, NULL, &text, &why) < 0 || hw_json_parse_text(text, &report, &why) < 0)
        return new_state("error", now.text, NULL, why.message);
    if (hw_json_is_true(hw_json_get(report, "ok")))
        return new_state("ok", now.text, report, NULL);
    http_log_say("error", "journal_fault", hw_json_text(hw_json_get_path(report, "fault.message")));
    return new_state("fault", now.text, report, NULL);
}

static void *refresh(void *argument)
{
    http_audit *audit = argument;
    int64_t began_ns = hw_now_ns();
    hw_json *state = verify();
    int64_t took_ms = (hw_now_ns() - began_ns) / HW_NS_PER_MS;
    HW_LOCK(&audit->mutex);
    hw_json_free(audit->last);
    audit->last = state;
    audit->fresh = hw_deadline_in(MAX(FRESH_FOR_MS, took_ms * REST_PER_WORK), -1);
    audit->verifying = false;
    return NULL;
}

int http_audit_new(http_audit **out, hw_error *err)
{
    http_audit *audit = malloc(sizeof *audit);
    if (!audit)
        return hw_fail_memory(err);
    *audit = (http_audit){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .fresh.cancel_fd = -1,
        .last = new_state("pending", NULL, NULL, NULL),
    };
    *out = audit;
    return 0;
}

void http_audit_free(http_audit *audit)
{
    if (!audit)
        return;
    if (audit->has_thread)
        pthread_join(audit->thread, NULL);
    hw_json_free(audit->last);
    free(audit);
}

hw_json *http_audit_describe(http_audit *audit)
{
    HW_LOCK(&audit->mutex);
    if (!audit->verifying && hw_deadline_check(audit->fresh) < 0) {
        if (audit->has_thread)
            pthread_join(audit->thread, NULL);
        audit->has_thread = hw_thread_start(refresh, audit, &audit->thread, NULL) == 0;
        audit->verifying = audit->has_thread;
    }
    hw_json *state = hw_json_copy(audit->last);
    hw_json_put_bool(state, "verifying", audit->verifying);
    return state;
}
