/* What a pod's status means, in words for the user. `pod` is NULL once it has been deleted. */
#pragma once

#include "base/json/json.h"

/*
 * 0 once it runs. -EINPROGRESS while it still may, with what it is waiting for. Any other errno if
 * it never will.
 */
int hw_pod_judge_start(const hw_json *pod, hw_error *why);

/*
 * Why it ended: -ENOMEM for lack of memory, -EPIPE if only because its exec session had, and -EIO
 * for the cluster's own reasons. -EINPROGRESS while it shows no sign of ending.
 */
int hw_pod_judge_end(const hw_json *pod, hw_error *why);

/* For when the pod has nothing to add: from what its exec session said last, if anything. */
int hw_exec_explain_end(const hw_buf *status, hw_error *why);

/* The entry of its `containerStatuses` that is ours. */
const hw_json *hw_pod_container_status(const hw_json *pod);
