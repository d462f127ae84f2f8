/* Which cluster, and as whom: from kubeconfig files, or from the pod that we run in. */
#pragma once

#include "config/config.h"

#define HW_SERVICE_ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define HW_KUBE_MAX_FILE ((size_t)16 << 20)

typedef struct hw_kubeconfig {
    char *source; /* for messages */
    char *server; /* "https://HOST[/PREFIX]", with no slash at its end */
    char *namespace_name;
    hw_buf authority;        /* PEM; empty for the system's */
    hw_json *cluster, *user; /* as in a kubeconfig, with absolute paths */
} hw_kubeconfig;

/*
 * Looks at the setting, $KUBECONFIG, ~/.kube/config, and then the service account in
 * `account_folder`. Contacts nothing. `out` starts as { 0 }, and is the caller's to clear.
 */
int hw_kubeconfig_find(const hw_kubernetes_config *settings, const char *account_folder,
                       hw_kubeconfig *out, hw_error *err);
void hw_kubeconfig_clear(hw_kubeconfig *kubeconfig);

/* A member's text, or NULL if it is absent or empty, which a kubeconfig does not tell apart. */
const char *hw_kubeconfig_text(const hw_json *entry, const char *key);
bool hw_kubeconfig_is_on(const hw_json *entry, const char *key);
/* Appends the PEM that `KEY-data` holds, else that of the file that `KEY` names, else nothing. */
int hw_kubeconfig_pem(const hw_json *entry, const char *key, hw_buf *out, hw_error *err);
