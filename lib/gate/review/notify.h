/* Tells `approval.notify` of queued requests. Nothing here has a bearing on their decisions. */
#pragma once

#include "gate/gate.h"
#include "store/notices.h"

/* For a request that has just been queued. A failure is only a warning of the run. */
void hw_notify_schedule(hw_gate *gate, const char *request_id, int64_t expires_ms);

/* The body for a request of the queue, in the format of the settings. NULL when out of memory. */
char *hw_notify_compose(const hw_notify_config *config, const hw_redactor *redactor,
                        hw_notice_event event, const hw_json *request);

/* One try. `err` has no part of the URL. */
int hw_notify_send(const hw_notify_config *config, const hw_notice *notice, const char *body,
                   int cancel_fd, hw_error *err);
