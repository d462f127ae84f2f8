#include "run/runtime.h"

#include "run/run.h"
#include "run/session.h"
#include "sandbox/fd_limit.h"
#include "schema/schema.h"

/* Not only when a task starts, so that `check` finds it. */
HW_DEFINE_CLEANUP(hw_runtime, hw_runtime_free)

static int check_answer_schema(const hw_config *config, hw_error *err)
{
    const hw_json *source = config->agent.answer_schema;
    const hw_json *fault = source;
    HW_AUTO(hw_schema) *schema = NULL;
    int rc = source ? hw_schema_compile(source, HW_SCHEMA_STANDARD, &schema, &fault, err) : 0;
    if (rc == 0)
        rc = hw_schema_check_keywords(schema, HW_SCHEMA_BY_HAND, &fault, err);
    if (rc == -EINVAL)
        hw_config_locate(config, fault, err);
    return rc;
}

static int make_toolbox(hw_runtime *runtime, hw_error *err)
{
    hw_gate_shared shared = {
        .config = runtime->config,
        .redactor = runtime->redactor,
        .store = runtime->store,
        .journal = runtime->journal,
        .terminal = &runtime->terminal,
    };
    return hw_toolbox_new(&shared, &runtime->toolbox, err);
}

int hw_runtime_new(const hw_settings *settings, hw_runtime **out, hw_error *err)
{
    if (!settings || !out)
        return hw_fail(err, -EINVAL, "hw_runtime_new needs settings, and a place for the runtime");
    HW_AUTO(hw_runtime) *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return hw_fail_memory(err);
    hw_fd_limit_prepare();
    pthread_mutex_init(&runtime->sandboxes.mutex, NULL);
    pthread_mutex_init(&runtime->sandboxes.sharing.mutex, NULL);

    int rc = hw_config_new(settings, &runtime->config, err);
    if (rc == 0 && runtime->config->max_memory_bytes > 0)
        hw_allowance_set((size_t)runtime->config->max_memory_bytes);
    if (rc == 0)
        rc = check_answer_schema(runtime->config, err);
    if (rc == 0)
        rc = hw_redactor_new(runtime->config, &runtime->redactor, err);
    if (rc == 0)
        rc = hw_store_new(NULL, &runtime->store, err);
    if (rc == 0)
        rc = hw_maintenance_new(runtime, &runtime->maintenance, err);
    if (rc == 0)
        rc = hw_journal_new(runtime->store->dir, runtime->config->state.journal_file_bytes,
                            &runtime->journal, err);
    if (rc == 0)
        rc = make_toolbox(runtime, err);
    if (rc == 0)
        runtime->sandboxes.config = &runtime->config->sandbox;
    if (rc == 0)
        rc = hw_backend_new(&runtime->config->sandbox, &runtime->sandboxes.backend, err);
    if (rc == 0)
        rc = hw_watcher_new(&runtime->sandboxes.watcher, err);
    if (rc == 0)
        rc = hw_session_table_new(&runtime->sessions, err);
    if (rc == 0)
        rc = hw_queue_new(&runtime->serving.queue, &runtime->queue, err);
    if (rc == 0)
        rc = hw_run_table_new(runtime, &runtime->runs, err);
    if (rc == 0)
        rc = hw_pool_new(&runtime->sandboxes, (size_t)runtime->config->sandbox.pool, &runtime->pool,
                         err);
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
    free(runtime->queue);
    hw_session_table_free(runtime->sessions);
    hw_pool_free(runtime->pool);
    hw_maintenance_free(runtime->maintenance);
    hw_watcher_free(runtime->sandboxes.watcher);
    hw_backend_free(runtime->sandboxes.backend);
    hw_toolbox_free(runtime->toolbox);
    hw_journal_free(runtime->journal);

    hw_store_free(runtime->store);
    hw_redactor_free(runtime->redactor);
    hw_config_free(runtime->config);
    free(runtime);
}
