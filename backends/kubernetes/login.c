#include "backends/kubernetes/client.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/digest.h"
#include "base/os/file.h"
#include "base/os/process.h"

#define SPACE " \t\r\n"
/* So that a token does not expire on its way. */
#define EXPIRY_MARGIN_MS 10000

void hw_kube_login_clear(hw_kube_login *login)
{
    hw_secret_clear(&login->header);
    hw_secret_clear(&login->certificate);
    hw_secret_clear(&login->key);
}

static int set_token(hw_kube_login *login, const char *text, hw_error *err)
{
    text += strspn(text, SPACE);
    size_t size = strcspn(text, SPACE);
    if (text[size + strspn(text + size, SPACE)])
        return hw_fail(err, -EINVAL, "the token has a space or a line break in it");
    if (size > 0)
        hw_buf_printf(&login->header, "Authorization: Bearer %.*s", (int)size, text);
    return 0;
}

static int check_whole(const hw_kube_login *login, hw_error *err)
{
    if (login->header.failed || login->certificate.failed || login->key.failed)
        return hw_fail_memory(err);
    if ((login->certificate.size > 0) != (login->key.size > 0))
        return hw_fail(err, -EINVAL, "a client certificate and its key must come together");
    return 0;
}

static int read_written(const hw_json *user, hw_kube_login *out, hw_error *err)
{
    HW_AUTO_SECRET hw_buf token = { 0 };
    const char *path = hw_kubeconfig_text(user, "tokenFile");
    int rc = path ? hw_file_read(path, HW_KUBE_MAX_FILE, &token, err) : 0;
    if (rc == 0)
        rc = set_token(out, path ? hw_buf_text(&token) : hw_json_get_text(user, "token", ""), err);
    if (rc == 0)
        rc = hw_kubeconfig_pem(user, "client-certificate", &out->certificate, err);
    if (rc == 0)
        rc = hw_kubeconfig_pem(user, "client-key", &out->key, err);
    return rc < 0 ? rc : check_whole(out, err);
}

/* ---- Exec plugins ---- */

static void describe_cluster(const hw_kubeconfig *kubeconfig, hw_json *cluster)
{
    HW_AUTO_BUF hw_buf authority = { 0 };
    hw_json_put_text(cluster, "server", kubeconfig->server);
    hw_base64_encode(&authority, hw_buf_text(&kubeconfig->authority), kubeconfig->authority.size);
    if (authority.size > 0)
        hw_json_put_text(cluster, "certificate-authority-data", hw_buf_text(&authority));
    HW_JSON_EACH (item, hw_json_get(kubeconfig->cluster, "extensions"))
        if (strcmp(hw_json_get_text(item, "name", ""), "client.authentication.k8s.io/exec") == 0)
            hw_json_put(cluster, "config", hw_json_copy(hw_json_get(item, "extension")));
}

static char *describe_request(const hw_kubeconfig *kubeconfig, const hw_json *plugin)
{
    HW_AUTO(hw_json) *request = hw_json_new_object();
    hw_json_put_text(request, "apiVersion", hw_json_get_text(plugin, "apiVersion", ""));
    hw_json_put_text(request, "kind", "ExecCredential");
    hw_json *spec = hw_json_put(request, "spec", hw_json_new_object());
    hw_json_put_bool(spec, "interactive", false);
    if (hw_kubeconfig_is_on(plugin, "provideClusterInfo"))
        describe_cluster(kubeconfig, hw_json_put(spec, "cluster", hw_json_new_object()));
    return hw_json_print(request);
}

/* {NAME: "NAME=value"}, so that a later value replaces an earlier one. */
static void put_variable(hw_json *variables, const char *name, const char *value)
{
    HW_AUTO_FREE char *entry = value ? hw_format("%s=%s", name, value) : NULL;
    hw_json_put(variables, name, entry ? hw_json_new_text(entry) : NULL);
}

static const char **environment_of(const hw_json *variables)
{
    size_t count = 0;
    while (environ[count])
        count++;
    const char **env = calloc(count + hw_json_count(variables) + 1, sizeof *env);
    if (!env)
        return NULL;
    const char **next = env;
    HW_JSON_EACH (variable, variables)
        *next++ = hw_json_text(variable);
    for (size_t i = 0; i < count; i++) {
        HW_AUTO_FREE char *name = strndup(environ[i], strcspn(environ[i], "="));
        if (name && !hw_json_get(variables, name))
            *next++ = environ[i];
    }
    return env;
}

static const char **command_of(const hw_json *plugin)
{
    const hw_json *arguments = hw_json_get(plugin, "args");
    const char **argv = calloc(hw_json_count(arguments) + 2, sizeof *argv);
    if (!argv)
        return NULL;
    const char **next = argv;
    *next++ = hw_json_get_text(plugin, "command", "");
    HW_JSON_EACH (argument, arguments)
        *next++ = hw_json_text(argument) ? hw_json_text(argument) : "";
    return argv;
}

static int run_plugin(const hw_kubeconfig *kubeconfig, const hw_json *plugin, hw_deadline deadline,
                      hw_process_result *result, hw_error *err)
{
    HW_AUTO_FREE char *request = describe_request(kubeconfig, plugin);
    HW_AUTO(hw_json) *variables = hw_json_new_object();
    HW_JSON_EACH (variable, hw_json_get(plugin, "env"))
        put_variable(variables, hw_json_get_text(variable, "name", ""),
                     hw_json_get_text(variable, "value", ""));
    put_variable(variables, "KUBERNETES_EXEC_INFO", request);
    HW_AUTO_FREE const char **env = environment_of(variables);
    HW_AUTO_FREE const char **argv = command_of(plugin);
    if (!env || !argv || !hw_json_is_whole(variables))
        return hw_fail_memory(err);

    hw_process_spec spec = { .argv = argv, .env = env, .output_limit = HW_KUBE_MAX_FILE };
    hw_error why;
    int rc = hw_process_run(&spec, deadline, result, &why);
    const char *hint = result->started ? NULL : hw_kubeconfig_text(plugin, "installHint");
    if (rc < 0)
        return hw_fail(err, rc, "%s%s%s", why.message, hint ? "; " : "", hint ? hint : "");
    if (result->exit_code != 0)
        return hw_fail(err, -EACCES, "it failed: %s", hw_buf_text(&result->errors));
    return 0;
}

/* RFC 3339. A time that cannot be read has passed. */
static int64_t expiry_ms(const char *text)
{
    if (!text)
        return INT64_MAX;
    struct tm parts = { 0 };
    int *const fields[] = { &parts.tm_year, &parts.tm_mon, &parts.tm_mday,
                            &parts.tm_hour, &parts.tm_min, &parts.tm_sec };
    char *rest = (char *)text;
    for (size_t i = 0; i < HW_COUNT(fields); i++) {
        if (i > 0 && *rest++ != "--T::"[i - 1])
            return 0;
        unsigned long number = strtoul(rest, &rest, 10);
        *fields[i] = (int)MIN(number, 9999);
    }
    parts.tm_year -= 1900;
    parts.tm_mon--;
    rest += strspn(rest, ".0123456789");
    long offset_s = 0;
    if ((*rest == '+' || *rest == '-') && strlen(rest) == strlen("+00:00"))
        offset_s = (*rest == '-' ? -60 : 60) *
                   (60 * strtol(rest + 1, NULL, 10) + strtol(rest + 4, NULL, 10));
    else if (strcmp(rest, "Z") != 0)
        return 0;
    return (timegm(&parts) - offset_s) * 1000 - EXPIRY_MARGIN_MS;
}

static int accept_answer(hw_kube_login_cache *cache, const hw_json *plugin, const hw_buf *text,
                         hw_error *err)
{
    HW_AUTO(hw_json) *answer = NULL;
    const char *version = hw_json_get_text(plugin, "apiVersion", "");
    if (hw_json_parse(hw_buf_text(text), text->size, NULL, &answer, NULL) < 0 ||
        strcmp(hw_json_get_text(answer, "apiVersion", "none"), version) != 0)
        return hw_fail(err, -EPROTO, "it printed no ExecCredential of apiVersion '%s'", version);
    const hw_json *status = hw_json_get(answer, "status");
    hw_kube_login *login = &cache->login;
    hw_buf_add_text(&login->certificate, hw_json_get_text(status, "clientCertificateData", ""));
    hw_buf_add_text(&login->key, hw_json_get_text(status, "clientKeyData", ""));
    int rc = set_token(login, hw_json_get_text(status, "token", ""), err);
    if (rc == 0)
        rc = check_whole(login, err);
    if (rc == 0 && login->header.size + login->key.size == 0)
        rc = hw_fail(err, -EPROTO, "it gave neither a token nor a certificate");
    if (rc == 0)
        cache->good_until_ms = expiry_ms(hw_kubeconfig_text(status, "expirationTimestamp"));
    return rc;
}

static int refill(const hw_kubeconfig *kubeconfig, hw_kube_login_cache *cache, hw_deadline deadline,
                  hw_error *err)
{
    const hw_json *plugin = hw_json_get(kubeconfig->user, "exec");
    HW_AUTO_PROCESS hw_process_result result = { 0 };
    hw_kube_login_clear(&cache->login);
    int rc = strcmp(hw_json_get_text(plugin, "interactiveMode", ""), "Always") == 0
                 ? hw_fail(err, -ENOTSUP, "it needs a terminal; use one that does not")
                 : run_plugin(kubeconfig, plugin, deadline, &result, err);
    if (rc == 0)
        rc = accept_answer(cache, plugin, &result.output, err);
    hw_secret_clear(&result.output);
    return rc < 0 ? hw_wrap(err, rc, "the plugin %s", hw_json_get_text(plugin, "command", "")) : 0;
}

static int ask_plugin(const hw_kubeconfig *kubeconfig, hw_kube_login_cache *cache,
                      hw_deadline deadline, hw_kube_login *out, hw_error *err)
{
    /* Another thread may hold it for a plugin's whole run. */
    int rc = hw_long_lock_take(&cache->lock, deadline);
    if (rc < 0)
        return hw_fail(err, rc, "its plugin has not answered");
    if (hw_wall_ms() >= cache->good_until_ms)
        rc = refill(kubeconfig, cache, deadline, err);
    hw_buf_add_text(&out->header, hw_buf_text(&cache->login.header));
    hw_buf_add_text(&out->certificate, hw_buf_text(&cache->login.certificate));
    hw_buf_add_text(&out->key, hw_buf_text(&cache->login.key));
    hw_long_lock_release(&cache->lock);
    return rc < 0 ? rc : check_whole(out, err);
}

int hw_kube_login_get(const hw_kubeconfig *kubeconfig, hw_kube_login_cache *cache,
                      hw_deadline deadline, hw_kube_login *out, hw_error *err)
{
    int rc = read_written(kubeconfig->user, out, err);
    /* As for kubectl, credentials that are written out come before a plugin. */
    if (rc == 0 && out->header.size + out->key.size == 0 &&
        hw_kubeconfig_is_on(kubeconfig->user, "exec"))
        rc = ask_plugin(kubeconfig, cache, deadline, out, err);
    return rc < 0 ? hw_wrap(err, rc, "%s", kubeconfig->source) : 0;
}

void hw_kube_login_cache_discard(hw_kube_login_cache *cache, const hw_kube_login *refused,
                                 hw_deadline deadline)
{
    if (hw_long_lock_take(&cache->lock, deadline) < 0)
        return;
    /* Unless another thread has replaced it already. */
    if (strcmp(hw_buf_text(&cache->login.header), hw_buf_text(&refused->header)) == 0 &&
        strcmp(hw_buf_text(&cache->login.key), hw_buf_text(&refused->key)) == 0)
        cache->good_until_ms = 0;
    hw_long_lock_release(&cache->lock);
}
