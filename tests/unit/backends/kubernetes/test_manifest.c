#include "backends/kubernetes/manifest.h"
#include "config/fixture.h"

static const char *const argv[] = { "python3", "-c", "BOOT", NULL };

/* `want` is part of the manifest's text, with ' for ". */
static const struct row {
    const char *name, *sandbox, *want;
} rows[] = {
    { "restricted", "",
      "'securityContext':{'runAsNonRoot':true,'runAsUser':70000,'runAsGroup':70001,"
      "'readOnlyRootFilesystem':true,'allowPrivilegeEscalation':false,"
      "'capabilities':{'drop':['ALL']},'seccompProfile':{'type':'RuntimeDefault'}}" },
    { "nothing of the cluster", "",
      "'automountServiceAccountToken':false,'enableServiceLinks':false" },
    { "one life", "", "'restartPolicy':'Never'" },
    { "a deadline", "kubernetes: {start_timeout: 1500ms}", "'activeDeadlineSeconds':62" },
    { "its owner", "", "'annotations':{'hatchway.owner':'me','hatchway.deadline':'" },
    { "limits and requests", "memory: 2GiB, cpus: 1.5",
      "'limits':{'cpu':'1500m','memory':'2147483648'},"
      "'requests':{'cpu':'100m','memory':'134217728'}" },
    { "requests within limits", "memory: 32MiB, cpus: 0.05",
      "'requests':{'cpu':'50m','memory':'33554432'}" },
    { "workspace", "", "{'name':'workspace','emptyDir':{'medium':'Memory','sizeLimit':'4096'}}" },
    { "shared memory", "tmp: 1MiB",
      "{'name':'shm','emptyDir':{'medium':'Memory','sizeLimit':'1048576'}}" },
    { "inputs", "", "{'name':'input','mountPath':'/workspace/input','readOnly':true}" },
    { "runtime class", "kubernetes: {runtime_class: gvisor}", "'runtimeClassName':'gvisor'" },
    { "nodes", "kubernetes: {node_selector: {a/b: c}}", "'nodeSelector':{'a/b':'c'}" },
    { "tolerations", "kubernetes: {tolerations: [{key: k, tolerationSeconds: 5}]}",
      "'tolerations':[{'key':'k','tolerationSeconds':5}]" },
    { "one pull secret", "kubernetes: {pull_secrets: s}", "'imagePullSecrets':[{'name':'s'}]" },
    { "spread", "", "'topologyKey':'kubernetes.io/hostname','whenUnsatisfiable':'ScheduleAnyway'" },
    { "AppArmor", "apparmor_profile: p", "{'type':'Localhost','localhostProfile':'p'}" },
    { "a label for policies", "network: full", "'hatchway.network':'full'" },
};

static hw_config *config_with(const char *sandbox)
{
    HW_AUTO_FREE char *yaml =
        hw_format("sandbox: {backend: kubernetes, image: i, env: {KEY: HUSH}, %s}", sandbox);
    return load_config(yaml);
}

static void test_manifest(void **state)
{
    const struct row *c = *state;
    HW_AUTO(hw_config) *config = config_with(c->sandbox);
    hw_container_spec spec = {
        .name = "n",
        .argv = argv,
        .uid = 70000,
        .gid = 70001,
        .workspace_bytes = 4096,
        .input_bytes = 8192,
        .lifetime_ms = 60000,
    };
    HW_AUTO(hw_json) *manifest = hw_pod_manifest(&config->sandbox, &spec, &(hw_owner){ "me" });
    HW_AUTO_FREE char *text = hw_json_print(manifest);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_contains(text, c->want);
    assert_null(strstr(text, "HUSH"));
    assert_null(strstr(text, "$(")); /* which the kubelet would expand */
}

static const struct order_case {
    const char *name;
    size_t filters;
} orders[] = {
    { "network: none", 2 },
    { "network: restricted, allow_hosts: example.com", 2 },
    { "network: full", 1 },
};

static void test_order(void **state)
{
    const struct order_case *c = *state;
    HW_AUTO(hw_config) *config = config_with(c->name);
    HW_AUTO(hw_json) *filters = NULL;
    HW_AUTO_BUF hw_buf text = { 0 };
    assert_int_equal(hw_order_compile_filters(&config->sandbox, &filters, NULL), 0);
    hw_order_write(&text, &config->sandbox, filters, &(hw_container_spec){ .argv = argv });

    HW_AUTO(hw_json) *order = parse_json(text.data + 4);
    assert_int_equal(hw_json_count(hw_json_get_path(order, "filters.x86_64")), c->filters);
    assert_int_equal(hw_json_count(hw_json_get_path(order, "filters.aarch64")), c->filters);
    assert_int_equal(hw_json_int(hw_json_get_path(order, "limits.RLIMIT_NPROC"), 0), 128);
    assert_true(hw_json_has_text(hw_json_get(order, "env"), "KEY=HUSH"));
    assert_true(hw_json_has_text(hw_json_get(order, "env"), "HATCHWAY_IMAGE=i"));
    assert_contains(text.data + 4, "\"arguments\":[\"-c\",\"BOOT\"]");
}

static int run(void)
{
    return RUN_TABLE(test_manifest, rows) | RUN_TABLE(test_order, orders);
}

int main(void)
{
    return in_scratch_folder(run);
}
