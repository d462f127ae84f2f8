/* Reads the service's settings again when it is told to, and logs what became of that. */
#pragma once

#include "server/http/service.h"

/* Returns once `stop_fd` is readable. It may take minutes to check new settings. */
void http_reload_on_demand(const http_service_options *options, int stop_fd);
