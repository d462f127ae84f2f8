/* What proves who we are to the API server. No message ever holds any of it. */
#pragma once

#include "backends/kubernetes/kubeconfig.h"
#include "base/os/deadline.h"

/* Each part may be empty. */
typedef struct hw_kube_login {
    hw_buf header;           /* "Authorization: Bearer ..." */
    hw_buf certificate, key; /* PEM */
} hw_kube_login;

void hw_kube_login_clear(hw_kube_login *login);
#define HW_AUTO_LOGIN __attribute__((cleanup(hw_kube_login_clear)))

/* Keeps what an exec plugin last gave. Start from { .mutex = PTHREAD_MUTEX_INITIALIZER }. */
typedef struct hw_kube_wallet {
    pthread_mutex_t mutex;
    hw_kube_login login;
    int64_t good_until_ms; /* since the epoch */
} hw_kube_wallet;

/*
 * Files are read anew each time, as the kubelet replaces a pod's token before it expires. `out`
 * starts as { 0 }, and is the caller's to clear in every case. Thread-safe.
 */
int hw_kube_login_get(const hw_kubeconfig *kubeconfig, hw_kube_wallet *wallet, hw_deadline deadline,
                      hw_kube_login *out, hw_error *err);
/* The server has refused this login, so the plugin is to be asked again. Thread-safe. */
void hw_kube_wallet_discard(hw_kube_wallet *wallet, const hw_kube_login *refused,
                            hw_deadline deadline);
