/* Everything that outlives a run. */
#pragma once

#include <sys/queue.h>

#include "run/supply.h"
#include "run/toolbox.h"
#include "store/runs.h"

/* Which runs may go on now, which wait for a slot, and which are refused. Thread-safe. */

typedef struct hw_queue_limits {
    int64_t running, running_per_account; /* with 0, nothing ever waits */
    int64_t waiting, waiting_per_account;
    int64_t timeout_ms;
    bool are_settings; /* under `server`, which messages then name */
} hw_queue_limits;

/* Start from { 0 }. Its members are the queue's. */
typedef struct hw_queue_entry {
    TAILQ_ENTRY(hw_queue_entry) link;
    struct hw_queue_list *list; /* that it is in, or NULL */
    const char *account;
    int slot_fd; /* while it waits: a flag, raised when it may go on */
} hw_queue_entry;

typedef struct hw_queue hw_queue;

/* Release it with free(). `limits` must outlive it, and may be set until the first entry. */
int hw_queue_new(const hw_queue_limits *limits, hw_queue **out, hw_error *err);

/*
 * Never waits. Returns 1 if hw_queue_await() must follow, -EAGAIN if there is no room, and
 * -ESHUTDOWN once it is closed. `account` is borrowed.
 */
int hw_queue_enter(hw_queue *queue, hw_queue_entry *entry, const char *account, hw_error *err);
/* The same for a run that has been admitted before, for which there is always room to wait. */
int hw_queue_return(hw_queue *queue, hw_queue_entry *entry, const char *account, hw_error *err);
/* -EAGAIN past the timeout, or -ECANCELED. */
int hw_queue_await(hw_queue *queue, hw_queue_entry *entry, int cancel_fd, hw_error *err);
/* Harmless for an entry that is not in it. */
void hw_queue_leave(hw_queue *queue, hw_queue_entry *entry);

/* Admits no more. Those inside keep their places. */
void hw_queue_close(hw_queue *queue);
int hw_queue_check_open(hw_queue *queue, hw_error *err);

typedef struct hw_queue_load {
    int64_t running, waiting;
} hw_queue_load;

hw_queue_load hw_queue_measure(hw_queue *queue);

/* ---- The runtime ---- */

/* What a server wants of a runtime, set before the first run. Zeros are an embedder's. */
typedef struct hw_serving {
    hw_queue_limits queue;

    /* The rest is the service's: `server.*` then limits its sessions and its history. */
    bool is_service;
    hw_uptime uptime;
    /* Sees each event but output before it is stored, and may return other JSON in its place. */
    char *(*on_event)(void *context, const hw_run *run, const char *type, const char *json);
    /* Likewise, and may change it. */
    void (*on_result)(void *context, const hw_run *run, hw_json *result);
    void (*log)(const char *level, const char *event, const char *message);
    void *context;
} hw_serving;

/*
 * One generation of a runtime: its settings as they were read once, and what is made of them. A
 * reload adds another. The first is the handle that its owner keeps, and lasts to the end.
 */
struct hw_runtime {
    /* Its own. Use them through a reference: a handle's may be out of date, or gone. */
    hw_config *config;
    hw_redactor *redactor;
    hw_toolbox *toolbox;
    hw_supply *supply;
    hw_sandbox_host *sandboxes; /* the supply's, like the next */
    hw_pool *pool;
    atomic_int references;

    /* The same in all of them, as are the sections `server`, `sessions` and `state`. */
    hw_runtime *first;
    struct hw_generations *generations;
    hw_store *store;
    hw_journal *journal;
    hw_serving serving;
    hw_queue *queue;
    struct hw_run_table *runs;
    struct hw_session_table *sessions;
    struct hw_maintenance *maintenance;

    /* Only the first's are used. */
    hw_long_lock terminal;
    hw_exporter *exporter; /* or NULL */
    hw_warning_fn *export_warning;
    void *export_data;
    bool captures_content; /* in spans */
};

/* ---- Generations. Thread-safe. ---- */

/* A reference to the one that new work is to use. `runtime` is the handle, or any reference. */
hw_runtime *hw_runtime_current(const hw_runtime *runtime);
/* Another reference, for one who has one. */
hw_runtime *hw_runtime_hold(hw_runtime *generation);
/* Never waits. After the last, what only this generation has used goes. */
void hw_runtime_release(hw_runtime *generation);
/* For HW_AUTO: a reference. */
typedef hw_runtime hw_generation;
HW_DEFINE_CLEANUP(hw_generation, hw_runtime_release)

/* Of all generations. */
int64_t hw_runtime_count_sandboxes(const hw_runtime *runtime);

/* Makes the first from its `config`, and the parts that all share. Stop it even after a failure. */
int hw_generations_start(hw_runtime *first, hw_error *err);
/* No reference may be left. Returns once all their MCP servers and sandboxes are gone. */
void hw_generations_stop(hw_runtime *first);

/*
 * A reload has two steps, and only one may be under way. This gives a reference to a generation
 * whose MCP servers have answered, and whose sandboxes start.
 */
int hw_generation_prepare(hw_runtime *runtime, const hw_settings *settings, int cancel_fd,
                          hw_runtime **out, hw_error *err);
/* Makes it the current one. */
void hw_generation_adopt(hw_runtime *next);
/* A list of the settings that it would change, and that only a restart can. */
hw_json *hw_generation_list_ignored(const hw_runtime *generation);

/* Slow work that no run waits for: removing what has expired, and what dead processes have left. */

typedef struct hw_maintenance hw_maintenance;

int hw_maintenance_new(hw_runtime *runtime, hw_maintenance **out, hw_error *err);
/* Waits for one batch of deletions, and briefly for a sweep that is under way. */
void hw_maintenance_free(hw_maintenance *maintenance);

/* Once the state folder is in use: from now on it is tidied, and notifications are sent. */
void hw_maintenance_start(hw_maintenance *maintenance);
/* Sweeps in the background, at most once a minute, and without a word. */
void hw_maintenance_start_sweep(hw_maintenance *maintenance);
/* A run has stored this much, which may make it time to tidy. */
void hw_maintenance_note_stored(hw_maintenance *maintenance, int64_t bytes);

/* The same on this thread. */
int hw_tidy(hw_runtime *runtime, hw_store *store, hw_error *err);

typedef struct hw_sweep_counts {
    int64_t containers, workspaces;
} hw_sweep_counts;

int hw_sweep(hw_runtime *runtime, hw_control control, hw_sweep_counts *counts, hw_error *err);
