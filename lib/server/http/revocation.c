#include "lib/server/http/revocation.h"

#include "base/os/deadline.h"
#include "lib/server/http/history.h"
#include "lib/server/http/job.h"
#include "lib/server/http/mcp/peers.h"
#include "lib/server/http/service.h"

#define ENDED_WITHIN_MS 30000
#define LOOK_EVERY_MS 20

int http_revocations_enforce(http_service *service, int64_t *seen, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = http_token_list_revoked(service->tokens, *seen, &rows, err);
    /* All the runs first, since closing a session waits for the engine. */
    HW_JSON_EACH (row, rows)
        http_jobs_cancel_sent_by(service->jobs, hw_json_get_text(row, "submitter", ""));
    HW_JSON_EACH (row, rows) {
        const char *submitter = hw_json_get_text(row, "submitter", "");
        http_mcp_dismiss(service->mcp, submitter);
        http_sessions_close_opened_by(service->sessions, submitter);
        *seen = hw_json_int(hw_json_get(row, "seq"), *seen);
    }
    return rc;
}

/* A run is recorded before its token is checked for the last time, so none can slip past this. */
int http_revocation_await(http_db *db, const char *folder, const char *submitter, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(ENDED_WITHIN_MS, -1);
    for (;;) {
        HW_AUTO(hw_json) *runs = NULL;
        int rc = http_history_list_unfinished(db, submitter, &runs, err);
        if (rc < 0 || !hw_json_first(runs) || !http_service_is_running(folder))
            return rc;
        if (hw_deadline_check(deadline) < 0)
            return hw_fail(err, -ETIMEDOUT,
                           "the token is revoked, but the service has not ended its run %s; see "
                           "the service's log, or restart it",
                           hw_json_get_text(hw_json_first(runs), "id", ""));
        (void)hw_poll(NULL, 0, hw_deadline_within(deadline, LOOK_EVERY_MS));
    }
}
