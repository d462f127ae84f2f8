/* A pod as JSON: what is asked for, and what its status says. */
#pragma once

#include "backends/backend.h"
#include "backends/common/common.h"
#include "backends/common/hardening.h"
#include "base/embedded.h"
#include "base/json/json.h"

/* ---- The request that creates a pod ---- */

#define HW_POD_CONTAINER "sandbox"
#define HW_POD_LABEL "app.kubernetes.io/name"
#define HW_POD_LABEL_VALUE "hatchway-sandbox"

/* keeper.py and launcher.py */
extern const hw_embedded hw_kube_scripts[];

hw_hardening hw_pod_hardening(const hw_sandbox_config *config, const hw_container_spec *spec);

/* NULL, or not whole, if memory ran out. The guest's command and variables are not in it. */
hw_json *hw_pod_manifest(const hw_sandbox_config *config, const hw_container_spec *spec,
                         const hw_owner *owner);

/* ---- What launcher.py reads first: all that a pod spec cannot hold, or should not show ---- */

/* {MACHINE: [BPF in hexadecimal, ...]}, since nothing tells us a node's architecture beforehand. */
int hw_order_compile_filters(const hw_sandbox_config *config, hw_json **out, hw_error *err);

/* Appends four bytes of size, and JSON. `spec->argv` starts with python3. Sets `out->failed`. */
void hw_order_write(hw_buf *out, const hw_sandbox_config *config, const hw_json *filters,
                    const hw_container_spec *spec);

/* What a pod's status means, in words for the user. `pod` is NULL once it has been deleted. */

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
