/* The request that creates a pod: every protection that the cluster applies is set here. */
#pragma once

#include "backends/backend.h"
#include "backends/common/owner.h"
#include "base/embedded.h"

#define HW_POD_CONTAINER "sandbox"
#define HW_POD_LABEL "app.kubernetes.io/name"
#define HW_POD_LABEL_VALUE "hatchway-sandbox"

/* keeper.py and launcher.py */
extern const hw_embedded hw_kube_scripts[];

/* NULL, or not whole, if memory ran out. The guest's command and variables are not in it. */
hw_json *hw_pod_manifest(const hw_sandbox_config *config, const hw_container_spec *spec,
                         const hw_owner *owner);
