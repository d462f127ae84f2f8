/* Only files are read, and plugins run: nothing here opens a connection. */
#include "backends/kubernetes/client.h"
#include "config/fixture.h"

#define CONTEXT                                                                                    \
    "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}},\n"                  \
    "  {name: y, context: {cluster: c, user: u, namespace: why}}]\n"
#define FILE_WITH(cluster, user)                                                                   \
    CONTEXT "clusters: [{name: c, cluster: {" cluster "}}]\nusers: [{name: u, user: {" user "}}]"  \
            "\n"
#define SERVER "server: 'https://127.0.0.1:1'"
#define USER(user) FILE_WITH(SERVER, user)
#define PLUGIN(script, more)                                                                       \
    USER("exec: {apiVersion: v, command: sh, args: [-c, '" script "']" more "}")
#define ANSWER(status) "echo \"{\\\"apiVersion\\\": \\\"v\\\", \\\"status\\\": {" status "}}\""
#define MEMBER(key, value) "\\\"" key "\\\": \\\"" value "\\\""

static int log_in(const hw_kubeconfig *found, hw_kube_login_cache *cache, hw_buf *out,
                  hw_error *err)
{
    HW_AUTO_LOGIN hw_kube_login login = { 0 };
    int rc = hw_kube_login_get(found, cache, hw_deadline_in(60000, -1), &login, err);
    hw_buf_printf(out, "[%s] [%s] [%s]", hw_buf_text(&login.header),
                  hw_buf_text(&login.certificate), hw_buf_text(&login.key));
    return rc;
}

/* "SERVER NAMESPACE [CA] [HEADER] [CERTIFICATE] [KEY]", or the error. */
static void expect(hw_kubernetes_config settings, const char *want)
{
    __attribute__((cleanup(hw_kubeconfig_clear))) hw_kubeconfig found = { 0 };
    hw_kube_login_cache cache = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_error err;
    int rc = hw_kubeconfig_find(&settings, "account", &found, &err);
    if (rc == 0) {
        hw_buf_printf(&text, "%s %s [%s] ", found.server, found.namespace_name,
                      hw_buf_text(&found.authority));
        rc = log_in(&found, &cache, &text, &err);
    }
    hw_kube_login_clear(&cache.login);
    assert_contains(rc < 0 ? err.message : hw_buf_text(&text), want);
    assert_false(rc < 0 && strstr(err.message, "HUSH"));
}

static const struct row {
    const char *name, *file, *want;
} rows[] = {
    { "a token", USER("token: t"), "https://127.0.0.1:1 default [] [Authorization: Bearer t]" },
    { "one that looks like a number", USER("token: 007"), "Bearer 007]" },
    { "one that looks like a variable", USER("token: '${HOME}'"), "Bearer ${HOME}]" },
    { "BOM and CRLF", "\xef\xbb\xbf# é\r\n" USER("token: t") "\r\n", "Bearer t]" },
    { "a path prefix", FILE_WITH("server: 'https://h/k8s/c1//'", ""), "https://h/k8s/c1 default" },
    { "files are beside it",
      FILE_WITH(SERVER ", certificate-authority: é pem",
                "client-certificate: é pem, client-key: é pem"),
      "[PEM] [] [PEM] [PEM]" },
    { "data beats a file",
      FILE_WITH(SERVER ", certificate-authority: none, "
                       "certificate-authority-data: Q0E=",
                ""),
      "[CA]" },
    { "data that base64 has wrapped",
      FILE_WITH(SERVER ", certificate-authority-data: \"Q0\\nE=\\n\"", ""), "[CA]" },
    { "a token file beats a token", USER("token: t, tokenFile: token"), "Bearer filed]" },
    { "empty is absent",
      FILE_WITH(SERVER ", insecure-skip-tls-verify: false, proxy-url: ''",
                "token: t, exec: null, as-groups: []"),
      "Bearer t]" },
    { "Python's False", FILE_WITH(SERVER ", insecure-skip-tls-verify: False", "token: t"),
      "Bearer t]" },
    { "a plugin's token", PLUGIN(ANSWER(MEMBER("token", "${A}")), ", env: [{name: A, value: 1}]"),
      "Bearer 1]" },
    { "a plugin's certificate",
      PLUGIN(ANSWER(MEMBER("clientCertificateData", "C") "," MEMBER("clientKeyData", "K")), ""),
      "[] [C] [K]" },

    { "plain HTTP", FILE_WITH("server: 'http://h'", ""), "https://HOST:PORT" },
    { "no host", FILE_WITH("server: 'https:///'", ""), "no host" },
    { "a password in the URL", FILE_WITH("server: 'https://a:HUSH@h'", ""), "https://HOST:PORT" },
    { "no verifying", FILE_WITH(SERVER ", insecure-skip-tls-verify: true", ""), "not supported" },
    { "impersonation", USER("token: t, as: other"), "as is not supported" },
    { "an old provider", USER("auth-provider: {name: oidc}"), "exec plugin" },
    { "half a certificate", USER("client-key-data: Q0E="), "must come together" },
    { "not base64", USER("client-key-data: HUSH!"), "client-key-data is not base64" },
    { "a second header", USER("token: \"HUSH\\r\\nX: y\""), "line break" },
    { "a missing file", USER("tokenFile: absent"), "sub/absent" },
    { "broken YAML", "a: b\ntoken: *HUSH\n", "sub/config: line 2…YAML" },
    { "empty", "", "no current-context" },
    { "a missing cluster", CONTEXT, "'c'…clusters" },
    { "a plugin that fails", PLUGIN("echo HUSH; echo log in >&2; exit 1", ""), "failed: log in" },
    { "a plugin that babbles", PLUGIN("echo HUSH", ""), "no ExecCredential" },
    { "a plugin that gives nothing", PLUGIN(ANSWER(""), ""), "neither a token" },
    { "a plugin that would ask", PLUGIN("", ", interactiveMode: Always"), "needs a terminal" },
    { "no such plugin", USER("exec: {command: ./absent, installHint: get it}"), "; get it" },
};

static void test_file(void **state)
{
    const struct row *c = *state;
    write_text("sub/config", c->file);
    expect((hw_kubernetes_config){ .kubeconfig = "sub/config" }, c->want);
}

static void test_settings_choose(void **state)
{
    (void)state;
    hw_kubernetes_config settings = { .kubeconfig = "sub/config", .context = "y" };
    write_text("sub/config", USER(""));
    expect(settings, ":1 why ");
    settings.namespace_name = "mine";
    expect(settings, ":1 mine ");
    settings.namespace_name = "../nodes";
    expect(settings, "namespace");
    settings.context = "z";
    expect(settings, "'z'…contexts…x, y");
}

static void test_where_it_looks(void **state)
{
    (void)state;
    hw_kubernetes_config none = { 0 };
    expect(none, "pod");
    assert_int_equal(
        setenv("KUBERNETES_SERVICE_HOST", "::1", 1) | setenv("KUBERNETES_SERVICE_PORT", "1", 1), 0);
    expect(none, "automountServiceAccountToken");
    write_text("account/namespace", "ours\n");
    write_text("account/ca.crt", "CA");
    write_text("account/token", "mounted");
    expect(none, "https://[::1]:1 ours [CA] [Authorization: Bearer mounted]");

    write_text(".kube/config", USER("token: home"));
    expect(none, "Bearer home]");
    assert_int_equal(setenv("KUBECONFIG", "absent::first:.kube/config", 1), 0);
    write_text("first", "{\"users\": [{\"name\": \"u\",\t\"user\": {\"token\": \"first\"}}]}");
    expect(none, "Bearer first]");
    assert_int_equal(setenv("KUBECONFIG", "absent", 1), 0);
    expect(none, "correct $KUBECONFIG");
}

#define UNTIL(time)                                                                                \
    PLUGIN("echo >> runs; " ANSWER(                                                                \
               MEMBER("token", "$(wc -l < runs)") "," MEMBER("expirationTimestamp", time)),        \
           "")

static const struct row expiries[] = {
    { "never", UNTIL(""), "Bearer 1]" },
    { "later", UNTIL("2999-01-01T00:00:00Z"), "Bearer 1]" },
    { "later, elsewhere", UNTIL("2999-01-01T00:00:00.5+02:00"), "Bearer 1]" },
    { "past", UNTIL("2001-01-01T00:00:00Z"), "Bearer 2]" },
    { "unreadable", UNTIL("soon"), "Bearer 2]" },
};

static void test_plugin_runs_again_after_expiry(void **state)
{
    const struct row *c = *state;
    write_text("runs", "");
    write_text("sub/config", c->file);
    __attribute__((cleanup(hw_kubeconfig_clear))) hw_kubeconfig found = { 0 };
    hw_kube_login_cache cache = { 0 };
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_kubernetes_config settings = { .kubeconfig = "sub/config" };
    assert_int_equal(hw_kubeconfig_find(&settings, "account", &found, NULL), 0);
    for (int i = 0; i < 2; i++) {
        hw_buf_clear(&text);
        assert_int_equal(log_in(&found, &cache, &text, NULL), 0);
    }
    assert_contains(text.data, c->want);
    hw_kube_login_clear(&cache.login);
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_settings_choose),
        cmocka_unit_test(test_where_it_looks),
    };
    if (hw_dir_create("sub", NULL) || hw_dir_create("account", NULL) ||
        hw_dir_create(".kube", NULL))
        return 1;
    write_text("sub/é pem", "PEM");
    write_text("sub/token", "filed\r\n");
    return RUN_TABLE(test_file, rows) | RUN_TABLE(test_plugin_runs_again_after_expiry, expiries) |
           cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return setenv("HOME", ".", 1) || unsetenv("KUBECONFIG") ||
           unsetenv("KUBERNETES_SERVICE_HOST") || in_scratch_folder(run);
}
