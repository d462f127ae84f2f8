/* Waiting for a pod to change. */
#pragma once

#include "backends/kubernetes/client.h"

/* `pod` is NULL if there is none. -EINPROGRESS waits for the next change. */
typedef int hw_pod_judge_fn(const hw_json *pod, hw_error *why);

typedef struct hw_pod_watch {
    const char *name;
    hw_pod_judge_fn *judge;
    hw_json *pod; /* as last seen, and the caller's to free; if set, the watch starts from there */
    int verdict;  /* the latest, with its reason */
    hw_error why;
} hw_pod_watch;

/* 0 once there is a final verdict. */
int hw_pod_watch_run(hw_pod_watch *watch, hw_kube *kube, hw_deadline deadline, hw_error *err);
