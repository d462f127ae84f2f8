#include "run/runtime.h"

#include "run/run.h"
#include "run/session.h"
#include "sandbox/fd_limit.h"
#include "trace/otlp/variables.h"

HW_DEFINE_CLEANUP(hw_runtime, hw_runtime_free)

static void warn_of_export(const char *message, void *context)
{
    const hw_runtime *runtime = context;
    if (runtime->serving.log)
        runtime->serving.log("warning", "tracing", message);
    else if (runtime->export_warning)
        runtime->export_warning(message, runtime->export_data);
}

static int start_tracing(hw_runtime *runtime, const hw_settings *settings, hw_error *err)
{
    runtime->captures_content = hw_otlp_captures_content();
    runtime->export_warning = settings->export_warning;
    runtime->export_data = settings->export_data;
    return settings->exports_spans
               ? hw_exporter_new(warn_of_export, runtime, &runtime->exporter, err)
               : 0;
}

int hw_runtime_new(const hw_settings *settings, hw_runtime **out, hw_error *err)
{
    if (!settings || !out)
        return hw_fail(err, -EINVAL, "hw_runtime_new needs settings, and a place for the runtime");
    HW_AUTO(hw_runtime) *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return hw_fail_memory(err);
    runtime->first = runtime;
    hw_fd_limit_prepare();

    int rc = hw_config_new(settings, &runtime->config, err);
    if (rc == 0 && runtime->config->max_memory_bytes > 0)
        hw_allowance_set((size_t)runtime->config->max_memory_bytes);
    if (rc == 0)
        rc = start_tracing(runtime, settings, err);
    if (rc == 0)
        rc = hw_store_new(NULL, &runtime->store, err);
    if (rc == 0)
        rc = hw_maintenance_new(runtime, &runtime->maintenance, err);
    if (rc == 0)
        rc = hw_journal_new(runtime->store->dir, runtime->config->state.journal_file_bytes,
                            &runtime->journal, err);
    if (rc == 0)
        rc = hw_session_table_new(&runtime->sessions, err);
    if (rc == 0)
        rc = hw_queue_new(&runtime->serving.queue, &runtime->queue, err);
    if (rc == 0)
        rc = hw_run_table_new(runtime, &runtime->runs, err);
    if (rc == 0)
        rc = hw_generations_start(runtime, err);
    if (rc < 0)
        return rc;
    *out = HW_TAKE(runtime);
    return 0;
}

void hw_runtime_free(hw_runtime *runtime)
{
    if (!runtime)
        return;
    hw_run_table_free(runtime->runs);
    hw_exporter_close(runtime->exporter); /* the last spans go while the rest is freed */
    free(runtime->queue);
    hw_session_table_free(runtime->sessions);
    hw_maintenance_free(runtime->maintenance);
    hw_generations_stop(runtime);
    hw_journal_free(runtime->journal);

    hw_store_free(runtime->store);
    hw_exporter_free(runtime->exporter);
    hw_redactor_free(runtime->redactor);
    hw_config_free(runtime->config);
    free(runtime);
}
