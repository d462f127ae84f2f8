/* The `files` transport: requests and responses are files in folders that host and guest share. */
#pragma once

#include "sandbox/transport/transport.h"
#include "sandbox/transport/watcher.h"

/* `watcher` and `config` must outlive it. */
int hw_files_new(const char *sandbox_name, const hw_sandbox_config *config, hw_watcher *watcher,
                 hw_transport **out, hw_error *err);
