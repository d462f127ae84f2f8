/* The HTTP service, from its start to the end of its drain. */
#pragma once

#include "base/json/json.h"

/* Claims the state folder for as long as the descriptor is open. -EBUSY if a service has it. */
int http_service_claim(const char *folder, int *out_fd, hw_error *err);
typedef struct http_service_options {
    hw_runtime *runtime;
    const char *folder; /* the runtime's state folder, claimed */
    const char *listen; /* in place of `server.listen`, or NULL */
    int stop_fd;        /* starts the drain by becoming readable */
    int reload_fd;      /* a flag, after which the settings are read again with this: */
    int (*read_settings)(const void *context, hw_settings **out, hw_error *err);
    const void *settings_context;
    /* If set, there is a loopback address, and this gets a link that signs in as an admin. */
    void (*show_link)(void *context, const char *link);
    void *context;
} http_service_options;

int http_service_run(const http_service_options *options, hw_error *err);
