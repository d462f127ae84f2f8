#include "backends/kubernetes/client.h"

#include <libgen.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/digest.h"
#include "base/os/file.h"
#include "config/source.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static const struct section {
    const char *list, *member;
} sections[] = { { "clusters", "cluster" }, { "users", "user" }, { "contexts", "context" } };

static const char *const path_keys[] = { "certificate-authority", "client-certificate",
                                         "client-key", "tokenFile" };

/* To ignore any of these would be to connect elsewhere, or as someone else, than kubectl does. */
static const struct {
    const char *key, *cure;
} unsupported[] = {
    { "insecure-skip-tls-verify", "give certificate-authority in its place" },
    { "tls-server-name", "name the server as its certificate does" },
    { "proxy-url", "set HTTPS_PROXY in its place" },
    { "auth-provider", "use the provider's exec plugin" },
    { "username", "use a token, a client certificate or an exec plugin" },
    { "as", "use that user's own credentials" },
    { "as-uid", "use that user's own credentials" },
    { "as-groups", "use that user's own credentials" },
    { "as-user-extra", "use that user's own credentials" },
};

const char *hw_kubeconfig_text(const hw_json *entry, const char *key)
{
    const char *text = hw_json_get_text(entry, key, "");
    return *text ? text : NULL;
}

bool hw_kubeconfig_is_on(const hw_json *entry, const char *key)
{
    const hw_json *value = hw_json_get(entry, key);
    const char *text = hw_kubeconfig_text(entry, key);
    return text ? hw_strcasecmp(text, "false") != 0
                : hw_json_is_true(value) || hw_json_count(value) > 0;
}

int hw_kubeconfig_pem(const hw_json *entry, const char *key, hw_buf *out, hw_error *err)
{
    HW_AUTO_FREE char *data_key = hw_format("%s-data", key);
    if (!data_key)
        return hw_fail_memory(err);
    const char *data = hw_kubeconfig_text(entry, data_key);
    if (data)
        return hw_base64_decode_lines(out, data)
                   ? 0
                   : hw_fail(err, -EINVAL, "%s is not base64", data_key);
    const char *path = hw_kubeconfig_text(entry, key);
    int rc = path ? hw_file_read(path, HW_KUBE_MAX_FILE, out, err) : 0;
    return rc < 0 ? hw_wrap(err, rc, "%s", key) : 0;
}

/* ---- Files, merged into {"current-context", "clusters": {NAME: ...}, "users", "contexts"} ---- */

static void put_path(hw_json *entry, const char *key, const char *folder, const char *path)
{
    HW_AUTO_FREE char *joined = hw_path_join(folder, path);
    hw_json_put(entry, key, joined ? hw_json_new_text(joined) : NULL);
}

static void resolve_paths(hw_json *entry, const char *folder)
{
    for (size_t i = 0; i < HW_COUNT(path_keys); i++)
        if (hw_kubeconfig_text(entry, path_keys[i]))
            put_path(entry, path_keys[i], folder, hw_kubeconfig_text(entry, path_keys[i]));
    hw_json *plugin = hw_json_get(entry, "exec");
    const char *command = hw_json_get_text(plugin, "command", "");
    if (strchr(command, '/'))
        put_path(plugin, "command", folder, command);
}

/* The first file to define a name wins. */
static void merge(hw_json *merged, const hw_json *file, const char *folder)
{
    const char *current = hw_kubeconfig_text(file, "current-context");
    if (current && !hw_json_get(merged, "current-context"))
        hw_json_put_text(merged, "current-context", current);
    for (const struct section *s = sections; s < sections + HW_COUNT(sections); s++) {
        hw_json *known = hw_json_get(merged, s->list);
        if (!known)
            known = hw_json_put(merged, s->list, hw_json_new_object());
        HW_JSON_EACH (item, hw_json_get(file, s->list)) {
            const char *name = hw_json_get_text(item, "name", "");
            if (!hw_json_get(known, name))
                resolve_paths(hw_json_put(known, name, hw_json_copy(hw_json_get(item, s->member))),
                              folder);
        }
    }
}

static int parse(hw_buf *text, hw_json **out, hw_error *err)
{
    hw_error why;
    int rc = hw_yaml_parse_foreign(hw_buf_text(text), text->size, out, &why);
    /* Only the line: the rest may quote a secret. */
    if (rc == -EINVAL)
        return hw_fail(err, rc, "%.*s is not valid YAML", (int)strcspn(why.message, ":,"),
                       why.message);
    return rc < 0 ? hw_fail_memory(err) : 0;
}

static int add_file(hw_json *merged, const char *path, hw_error *err)
{
    HW_AUTO_SECRET hw_buf text = { 0 };
    HW_AUTO(hw_json) *file = NULL;
    HW_AUTO_FREE char *working = getcwd(NULL, 0);
    HW_AUTO_FREE char *absolute = hw_path_join(working ? working : ".", path);
    int rc = absolute ? hw_file_read(path, HW_KUBE_MAX_FILE, &text, err) : hw_fail_memory(err);
    if (rc < 0)
        return hw_wrap(err, rc, "the kubeconfig");
    rc = parse(&text, &file, err);
    if (rc < 0)
        return hw_wrap(err, rc, "the kubeconfig %s", path);
    merge(merged, file, dirname(absolute));
    return 0;
}

/* As for kubectl, files of the list may be missing; but not all of them. */
static int add_list(hw_json *merged, const char *list, hw_error *err)
{
    HW_AUTO_FREE char *copy = strdup(list);
    if (!copy)
        return hw_fail_memory(err);
    char *rest = copy;
    for (const char *path; (path = strsep(&rest, ":"));) {
        int rc = add_file(merged, path, err);
        if (rc < 0 && rc != -ENOENT)
            return rc;
    }
    return hw_json_count(merged) > 0
               ? 0
               : hw_fail(err, -ENOENT, "there is no file at %s; correct $KUBECONFIG", list);
}

static int look_up(const hw_json *merged, const char *list, const char *name, const hw_json **out,
                   hw_error *err)
{
    *out = hw_json_get(hw_json_get(merged, list), name);
    if (*out)
        return 0;
    HW_AUTO_BUF hw_buf names = { 0 };
    HW_JSON_EACH (entry, hw_json_get(merged, list))
        hw_buf_printf(&names, "%s%s", names.size ? ", " : "", hw_json_key(entry));
    return hw_fail(err, -EINVAL, "'%s' is not among its %s; it has %s", name, list,
                   names.size ? hw_buf_text(&names) : "none");
}

static int choose(const hw_json *merged, const char *name, hw_kubeconfig *out, hw_error *err)
{
    name = name ? name : hw_kubeconfig_text(merged, "current-context");
    if (!name)
        return hw_fail(err, -EINVAL, "it has no current-context; set sandbox.kubernetes.context");
    const hw_json *context = NULL;
    const hw_json *cluster = NULL;
    const hw_json *user = NULL;
    int rc = look_up(merged, "contexts", name, &context, err);
    if (rc == 0)
        rc = look_up(merged, "clusters", hw_json_get_text(context, "cluster", ""), &cluster, err);
    if (rc == 0 && hw_kubeconfig_text(context, "user"))
        rc = look_up(merged, "users", hw_kubeconfig_text(context, "user"), &user, err);
    if (rc < 0)
        return rc;
    const char *namespace_name = hw_kubeconfig_text(context, "namespace");
    out->namespace_name = strdup(namespace_name ? namespace_name : "default");
    out->cluster = hw_json_copy(cluster);
    out->user = hw_json_copy(user);
    return 0;
}

static int from_files(const hw_kubernetes_config *settings, const char *paths, bool is_list,
                      hw_kubeconfig *out, hw_error *err)
{
    HW_AUTO(hw_json) *merged = hw_json_new_object();
    out->source = hw_format("the kubeconfig %s", paths);
    int rc = is_list ? add_list(merged, paths, err) : add_file(merged, paths, err);
    if (rc < 0)
        return rc;
    if (!out->source || !hw_json_is_whole(merged))
        return hw_fail_memory(err);
    rc = choose(merged, settings->context, out, err);
    return rc < 0 ? hw_wrap(err, rc, "%s", out->source) : 0;
}

/* ---- Inside a pod ---- */

static int from_account(const char *folder, hw_kubeconfig *out, hw_error *err)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !*host || !port || !*port)
        return hw_fail(err, -ENOENT,
                       "there is no kubeconfig, and this is not a pod; set "
                       "sandbox.kubernetes.kubeconfig or $KUBECONFIG");
    HW_AUTO_FREE char *server =
        hw_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    HW_AUTO_FREE char *path = hw_path_join(folder, "namespace");
    HW_AUTO_BUF hw_buf name = { 0 };
    int rc =
        server && path ? hw_file_read(path, HW_KUBE_MAX_FILE, &name, err) : hw_fail_memory(err);
    if (rc < 0)
        return hw_wrap(err, rc, "this pod needs automountServiceAccountToken, or a kubeconfig");
    out->source = strdup("this pod's service account");
    out->namespace_name = strndup(hw_buf_text(&name), strcspn(hw_buf_text(&name), " \r\n"));
    out->cluster = hw_json_new_object();
    out->user = hw_json_new_object();
    hw_json_put_text(out->cluster, "server", server);
    put_path(out->cluster, "certificate-authority", folder, "ca.crt");
    put_path(out->user, "tokenFile", folder, "token");
    return 0;
}

/* ---- Either ---- */

static int vet(hw_kubeconfig *found, hw_error *err)
{
    for (size_t i = 0; i < HW_COUNT(unsupported); i++)
        if (hw_kubeconfig_is_on(found->cluster, unsupported[i].key) ||
            hw_kubeconfig_is_on(found->user, unsupported[i].key))
            return hw_fail(err, -ENOTSUP, "%s is not supported; %s", unsupported[i].key,
                           unsupported[i].cure);
    const char *name = found->namespace_name;
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        return hw_fail(err, -EINVAL, "'%s' cannot be a namespace; set sandbox.kubernetes.namespace",
                       name);

    const char *server = hw_json_get_text(found->cluster, "server", "");
    size_t size = strlen(server);
    if (strncmp(server, "https://", strlen("https://")) != 0 || strpbrk(server, " \t\r\n@?#"))
        return hw_fail(err, -EINVAL, "its server is not of the form https://HOST:PORT");
    while (server[size - 1] == '/')
        size--;
    if (size <= strlen("https://"))
        return hw_fail(err, -EINVAL, "its server has no host");
    found->server = strndup(server, size);
    return found->server
               ? hw_kubeconfig_pem(found->cluster, "certificate-authority", &found->authority, err)
               : hw_fail_memory(err);
}

static int read_source(const hw_kubernetes_config *settings, const char *account_folder,
                       hw_kubeconfig *out, hw_error *err)
{
    if (settings->kubeconfig)
        return from_files(settings, settings->kubeconfig, false, out, err);
    const char *list = getenv("KUBECONFIG");
    if (list && *list)
        return from_files(settings, list, true, out, err);
    const char *home = getenv("HOME");
    HW_AUTO_FREE char *usual = home && *home ? hw_path_join(home, ".kube/config") : NULL;
    if (usual && (access(usual, F_OK) == 0 || settings->context))
        return from_files(settings, usual, false, out, err);
    if (settings->context)
        return hw_fail(err, -ENOENT, "sandbox.kubernetes.context needs a kubeconfig; name one");
    return from_account(account_folder, out, err);
}

int hw_kubeconfig_find(const hw_kubernetes_config *settings, const char *account_folder,
                       hw_kubeconfig *out, hw_error *err)
{
    int rc = read_source(settings, account_folder, out, err);
    if (rc < 0)
        return rc;
    if (settings->namespace_name) {
        free(out->namespace_name);
        out->namespace_name = strdup(settings->namespace_name);
    }
    if (!out->source || !out->namespace_name || !out->cluster || !out->user)
        return hw_fail_memory(err);
    rc = vet(out, err);
    return rc < 0 ? hw_wrap(err, rc, "%s", out->source) : 0;
}

void hw_kubeconfig_clear(hw_kubeconfig *kubeconfig)
{
    free(kubeconfig->source);
    free(kubeconfig->server);
    free(kubeconfig->namespace_name);
    hw_buf_clear(&kubeconfig->authority);
    hw_json_free(kubeconfig->cluster);
    hw_json_free(kubeconfig->user);
    *kubeconfig = (hw_kubeconfig){ 0 };
}
