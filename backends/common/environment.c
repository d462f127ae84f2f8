#include "backends/common/common.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "backends/common/hardening.h"

static bool sets(const char *const *env, const char *assignment)
{
    size_t name_size = strcspn(assignment, "=") + 1;
    for (; *env; env++)
        if (strncmp(*env, assignment, name_size) == 0)
            return true;
    return false;
}

/*
 * Python, BLAS, OpenMP and joblib would start a worker for each core of the host. That is slow
 * under a CPU quota, and fatal past the limit on processes, all the more as NumPy and SciPy each
 * have a pool.
 */
static int64_t numeric_threads(const hw_sandbox_config *config)
{
    return MIN(howmany(config->millicpus, 1000), config->pids / 4);
}

hw_json *hw_guest_environment(const hw_sandbox_config *config)
{
    /* The uid has no passwd entry for the first two. A continued run's sets keep their order. */
    static const char *const defaults[] = { "HOME=/tmp", "USER=sandbox", "LANG=C.UTF-8",
                                            "PYTHONHASHSEED=1", ("TMPDIR=" HW_GUEST_TEMPORARY) };
    hw_json *env = hw_json_new_texts(config->env);
    for (size_t i = 0; i < HW_COUNT(defaults); i++)
        if (!sets(config->env, defaults[i]))
            hw_json_append(env, hw_json_new_text(defaults[i]));
    static const char *const pools[] = { "OMP_NUM_THREADS=", "LOKY_MAX_CPU_COUNT=",
                                         "PYTHON_CPU_COUNT=" };
    for (size_t i = 0; i < HW_COUNT(pools); i++)
        if (!sets(config->env, pools[i]))
            hw_json_append(env, hw_json_adopt_text(
                                    hw_format("%s%" PRId64, pools[i], numeric_threads(config))));
    /* Tells the guest where a missing module would have to be added. */
    if (config->image)
        hw_json_append(env, hw_json_adopt_text(hw_format("HATCHWAY_IMAGE=%s", config->image)));
    return env;
}
