/* The settings of config_sandbox.h. */
#include "config/table_rows.h"

static const hw_choice backends[] = {
    { "docker", HW_BACKEND_DOCKER },
    { "gvisor", HW_BACKEND_GVISOR },
    { "kubernetes", HW_BACKEND_KUBERNETES },
    { 0 },
};

static const hw_choice transports[] = {
    { "auto", HW_TRANSPORT_AUTO },
    { "files", HW_TRANSPORT_FILES },
    { "stream", HW_TRANSPORT_STREAM },
    { 0 },
};

static const hw_choice networks[] = {
    { "none", HW_NETWORK_NONE },
    { "restricted", HW_NETWORK_RESTRICTED },
    { "full", HW_NETWORK_FULL },
    { 0 },
};

#define OWNER hw_files_config
static const hw_field files_fields[] = {
    { FIELD("max_count", count, max_count), .fallback = "10000", RANGE(1, 1000000) },
    { FIELD("max_input", size, max_input_bytes), .fallback = "512MiB", RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_output", size, max_output_bytes), RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_inline", size, max_inline_bytes), .fallback = "64MiB", RANGE(HW_KIB, HW_GIB) },
    { 0 },
};
#undef OWNER

#define OWNER hw_requests_config
static const hw_field requests_fields[] = {
    { FIELD("cpus", milli, millicpus), .fallback = "0.1", RANGE(1, 4096000) },
    { FIELD("memory", size, memory_bytes), .fallback = "128MiB", RANGE(HW_MIB, MAX_SIZE) },
    { 0 },
};
#undef OWNER

#define OWNER hw_kubernetes_config
static const hw_field kubernetes_fields[] = {
    { FIELD("kubeconfig", path, kubeconfig) },
    { FIELD("context", name, context) },
    { FIELD("namespace", name, namespace_name) },
    { FIELD("runtime_class", name, runtime_class) },
    { FIELD("node_selector", labels, node_selector) },
    { FIELD("tolerations", objects, tolerations) },
    { FIELD("pull_secrets", texts, pull_secrets) },
    { FIELD("requests", section, requests), .fields = requests_fields },
    { FIELD("start_timeout", duration, start_timeout_ms), .fallback = "2m",
      RANGE(HW_SECOND_MS, HW_DAY_MS) },
    { FIELD("parallel_starts", count, parallel_starts), .fallback = "16", RANGE(1, 1000) },
    { 0 },
};
#undef OWNER

#define OWNER hw_sandbox_config
const hw_field hw_sandbox_fields[] = {
    { FIELD("backend", choice, backend), .fallback = "docker", .choices = backends },
    { FIELD("transport", choice, transport), .fallback = "auto", .choices = transports },
    { FIELD("network", choice, network), .fallback = "none", .choices = networks },
    { FIELD("memory", size, memory_bytes), .fallback = "1GiB", RANGE(16 * HW_MIB, MAX_SIZE) },
    { FIELD("cpus", milli, millicpus), .fallback = "1", RANGE(10, 4096000) },
    { FIELD("pids", count, pids), .fallback = "128", RANGE(4, 4194304) },
    { FIELD("open_files", count, open_files), .fallback = "1024", RANGE(16, 1048576) },
    { FIELD("workspace", size, workspace_bytes), .fallback = "256MiB",
      RANGE(64 * HW_KIB, MAX_SIZE) },
    { FIELD("tmp", size, tmp_bytes), .fallback = "64MiB", RANGE(64 * HW_KIB, MAX_SIZE) },
    { FIELD("max_file_size", size, max_file_bytes), RANGE(HW_KIB, MAX_SIZE) },
    { FIELD("max_output", size, max_output_bytes), .fallback = "16MiB", RANGE(16, HW_GIB) },
    { FIELD("max_message", size, max_message_bytes), .fallback = "16MiB", RANGE(HW_KIB, HW_GIB) },
    { FIELD("files", section, files), .fields = files_fields },
    { FIELD("timeout", duration, timeout_ms), .fallback = "120s", RANGE(1, MAX_DURATION) },
    { FIELD("max_lifetime", duration, max_lifetime_ms), .fallback = "1h", RANGE(1, MAX_DURATION) },
    { FIELD("engine_timeout", duration, engine_timeout_ms), .fallback = "60s",
      RANGE(1, MAX_DURATION) },
    { FIELD("image", name, image) },
    { FIELD("packages", packages, packages) },
    { FIELD("runtime", name, runtime) },
    { FIELD("seccomp_profile", path, seccomp_profile) },
    { FIELD("apparmor_profile", name, apparmor_profile) },
    { FIELD("env", env, env) },
    { FIELD("allow_hosts", texts, allow_hosts) },
    { FIELD("pool", count, pool), .fallback = "0", RANGE(0, 1000) },
    { FIELD("preload", texts, preload) },
    { FIELD("kubernetes", section, kubernetes), .fields = kubernetes_fields },
    { 0 },
};
#undef OWNER

#define OWNER hw_sessions_config
const hw_field hw_sessions_fields[] = {
    { FIELD("max", count, max), .fallback = "32", RANGE(0, 100000) },
    { FIELD("idle_timeout", duration, idle_timeout_ms), .fallback = "10m", RANGE(1, MAX_DURATION) },
    { 0 },
};
#undef OWNER

const char *hw_backend_kind_name(hw_backend_kind kind)
{
    return hw_choice_name(backends, (int)kind);
}

const char *hw_network_name(hw_network network)
{
    return hw_choice_name(networks, (int)network);
}
