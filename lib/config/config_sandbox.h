/* Part of config.h: the sections `sandbox` and `sessions`. */
#pragma once

#include "base/json/json.h"

typedef enum hw_backend_kind {
    HW_BACKEND_DOCKER,
    HW_BACKEND_GVISOR,
    HW_BACKEND_KUBERNETES,
} hw_backend_kind;

const char *hw_backend_kind_name(hw_backend_kind kind);

typedef enum hw_transport_kind {
    HW_TRANSPORT_AUTO,
    HW_TRANSPORT_FILES,
    HW_TRANSPORT_STREAM,
} hw_transport_kind;

typedef enum hw_network {
    HW_NETWORK_NONE,
    HW_NETWORK_RESTRICTED, /* as offline as NONE, but with the tool `http_request` */
    HW_NETWORK_FULL
} hw_network;

const char *hw_network_name(hw_network network);

typedef struct hw_files_config {
    int64_t max_count;        /* files and folders, each way */
    int64_t max_input_bytes;  /* of a sandbox's whole life */
    int64_t max_output_bytes; /* of one step; by default the workspace's size */
    int64_t max_inline_bytes;
} hw_files_config;

typedef struct hw_requests_config {
    int64_t millicpus;
    int64_t memory_bytes;
} hw_requests_config;

typedef struct hw_kubernetes_config {
    const char *kubeconfig; /* a path */
    const char *context;
    const char *namespace_name;
    const char *runtime_class;
    const hw_json *node_selector; /* label: string */
    const hw_json *tolerations;   /* a list of objects */
    const hw_json *pull_secrets;  /* a list of names */
    hw_requests_config requests;
    int64_t start_timeout_ms;
    int64_t parallel_starts;
} hw_kubernetes_config;

typedef struct hw_sandbox_config {
    hw_backend_kind backend;
    hw_transport_kind transport;
    hw_network network;
    const hw_json *allow_hosts; /* a list of strings, not yet checked as hosts */
    int64_t memory_bytes;
    int64_t millicpus;
    int64_t pids;
    int64_t open_files;
    int64_t workspace_bytes;
    int64_t tmp_bytes;      /* each of /tmp and /dev/shm */
    int64_t max_file_bytes; /* by default the largest of 1 GiB, the workspace and a message */
    int64_t max_output_bytes;
    int64_t max_message_bytes;
    hw_files_config files;
    int64_t timeout_ms;
    int64_t max_lifetime_ms;
    int64_t engine_timeout_ms;
    const char *image;
    const char *const *packages; /* pip requirements, or NULL; never with `image` */
    const char *runtime;
    const char *seccomp_profile; /* a path */
    const char *apparmor_profile;
    const char *const *env; /* "NAME=value" */
    int64_t pool;
    const hw_json *preload; /* a list of modules' names */
    hw_kubernetes_config kubernetes;
} hw_sandbox_config;

typedef struct hw_sessions_config {
    int64_t max;
    int64_t idle_timeout_ms;
} hw_sessions_config;
