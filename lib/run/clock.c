#include "run/clock.h"

#include <sys/param.h>

/* Asking an engine can take a second, which a quick decision should not have to wait for. */
#define FIRST_LOOK_NS (1000 * HW_NS_PER_MS)
#define SHORTEST_INTERVAL_NS (250 * HW_NS_PER_MS)
/* A program that only waits still looks for its response now and then. */
#define IDLE_PART 10

hw_program_clock hw_program_clock_start(hw_gate *gate, hw_container *container,
                                        const hw_sandbox_config *config, int64_t timeout_ms)
{
    int64_t waited_ns = hw_gate_observe(gate).waiting_ns;
    return (hw_program_clock){
        .gate = gate,
        .container = container,
        .millicpus = MIN(config->millicpus, 1000),
        .timeout_ns = timeout_ms * HW_NS_PER_MS,
        .started_ns = hw_now_ns() - waited_ns,
        .waited_before_ns = waited_ns,
    };
}

int64_t hw_program_clock_end_ns(const hw_program_clock *clock)
{
    hw_gate_state gate = hw_gate_observe(clock->gate);
    if (clock->is_used_up)
        return 0;
    return gate.waiting ? INT64_MAX : clock->started_ns + gate.waiting_ns + clock->timeout_ns;
}

/* For how long it must have been busy since the base was taken, to have used that much. */
static int64_t busy_ns(const hw_program_clock *clock, int64_t cpu_ns, int64_t waited_ns)
{
    int64_t spent_ns =
        cpu_ns - clock->base_cpu_ns - (waited_ns - clock->base_waited_ns) / IDLE_PART;
    return MIN(MAX(spent_ns, 0) / clock->millicpus * 1000, hw_now_ns() - clock->base_at_ns);
}

static void look(hw_program_clock *clock, int cancel_fd)
{
    int64_t cpu_ns = 0;
    int rc = clock->container->ops->cpu_time(clock->container, cancel_fd, &cpu_ns);
    int64_t now_ns = hw_now_ns();
    int64_t waited_ns = hw_gate_observe(clock->gate).waiting_ns;
    clock->next_look_ns = now_ns + FIRST_LOOK_NS;
    if (rc < 0) /* sandbox.max_lifetime still holds */
        return;
    if (!clock->base_at_ns) {
        clock->base_at_ns = now_ns;
        clock->base_cpu_ns = cpu_ns;
        clock->base_used_ns = now_ns - clock->started_ns - waited_ns;
        clock->base_waited_ns = waited_ns;
    }
    int64_t left_ns = clock->timeout_ns - clock->base_used_ns - busy_ns(clock, cpu_ns, waited_ns);
    clock->is_used_up = left_ns <= 0;
    clock->next_look_ns = now_ns + MAX(left_ns, SHORTEST_INTERVAL_NS);
}

int64_t hw_program_clock_update(hw_program_clock *clock, int cancel_fd)
{
    hw_gate_state gate = hw_gate_observe(clock->gate);
    int64_t until_first_ns = FIRST_LOOK_NS - (gate.waiting_ns - clock->waited_before_ns);
    if (!clock->container->ops->cpu_time || (until_first_ns > 0 && !gate.waiting))
        return INT64_MAX;
    if (until_first_ns > 0)
        return hw_now_ns() + until_first_ns;
    if (hw_now_ns() >= clock->next_look_ns)
        look(clock, cancel_fd);
    return clock->next_look_ns;
}
