/* Brings a run's files here. The service is trusted with no path, and with no size. */
#pragma once

#include "cmd/hatchway/remote/link.h"

HW_DEFINE_CLEANUP(hw_output, hw_output_free)

/* Opens the option `output`, if there is one. */
int cli_download_prepare(const hw_json *options, hw_output **out, hw_error *err);

typedef struct cli_download {
    cli_link *link;
    const char *run_path; /* "/v1/runs/ID" */
    hw_output *output;    /* NULL if the files are not wanted */
    const char *output_path;
    int cancel_fd;
} cli_download;

/* Saves the files, and rewrites `result` into what a local run would have given. */
void cli_download_files(const cli_download *download, hw_json *result);
