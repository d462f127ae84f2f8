/*
 * A run: a program, a session's step, a task or the applying of a plan. It is admitted, queued,
 * carried out and stored here, whichever front end it came through. view.h reads it.
 */
#pragma once

#include "backends/backend.h"
#include "run/session.h"
#include "sandbox/pool.h"
#include "store/suspensions.h"

/*
 * A run's events, as the text of server-sent events, so that a reader can start anywhere. Once it
 * is large it moves to the run's folder. Its run's mutex guards it.
 */

/* Set `dir` and `run_id`, and -1 for `fd`; zero the rest. */
typedef struct hw_event_log {
    const char *dir, *run_id;
    int fd;
    size_t file_size;
    hw_buf tail;      /* what follows the file */
    bool disk_failed; /* so the tail is all there is from now on, and is not stored */
    int64_t count;
    hw_buf unsent[HW_STREAM_COUNT];
} hw_event_log;

void hw_event_log_clear(hw_event_log *log);

static inline size_t hw_event_log_size(const hw_event_log *log)
{
    return log->file_size + log->tail.size;
}

/* `json` is on one line. False if the log has no room left for it. */
bool hw_event_log_add(hw_event_log *log, const char *type, const char *json);
/* Never dropped, since it is some clients' only copy; sandbox.max_output bounds it. */
void hw_event_log_add_output(hw_event_log *log, hw_stream stream, const char *data, size_t size);
/* Returns the text for the database; or NULL, if the folder has it or nothing does. */
const char *hw_event_log_finish(hw_event_log *log);

/* Of a run that has ended or is suspended. It stays empty if none was kept. */
int hw_event_log_load(hw_event_log *log, hw_store *store, hw_error *err);
/* The same, to go on from where it had that size and count. */
void hw_event_log_resume(hw_event_log *log, hw_store *store, size_t size, int64_t count);
/* Appends some whole events from `*offset` on, if there are any, and moves that past them. */
int hw_event_log_read(const hw_event_log *log, size_t *offset, hw_buf *out, hw_error *err);

typedef struct hw_logged_event {
    int64_t number; /* from 1 */
    const char *type, *json;
} hw_logged_event;

/* Takes the next event off text that was read, which it changes. False at its end. */
bool hw_event_log_next(char **text, hw_logged_event *out);

/* ---- The run ---- */

/* Carries out `run->request`. It fails only if there is no result: -EINVAL for a faulty request. A
 * run that is continued also fails, and stays suspended, if it has not come to its program. */
typedef int hw_perform_fn(hw_run *run, hw_json **result, hw_error *err);

typedef struct hw_submission {
    hw_run_kind kind;
    const char *text; /* the program, the task or the plan; it is copied */
    hw_json *options; /* checked; they are taken */
    hw_perform_fn *perform;
    hw_hooks hooks;

    /* Each of the rest may be 0. */
    hw_session *session;
    const struct pollfd *cancel_on; /* cancels the run; its descriptor must outlive that */
    const char *key, *fingerprint; /* an idempotency key, and a mark of the request or its sender */
    size_t memory_bytes;           /* to hold of the allowance until its end */
} hw_submission;

/* What a waiter wants to hear of. Each includes those after it. */
typedef enum hw_run_change {
    HW_CHANGE_EVENT,
    HW_CHANGE_REVIEW,
    HW_CHANGE_END,
    HW_CHANGE_COUNT,
} hw_run_change;

/* What a run needs to be suspended and continued. suspension.h works on it. */
typedef struct hw_run_suspension {
    atomic_bool is_possible; /* for the program that runs now */
    atomic_bool is_urgent;   /* the process is shutting down */
    atomic_bool is_given_up; /* and that is why it is cancelled */
    atomic_bool is_attended; /* its thread waits for the decision, and continues it */

    /* These are its thread's, and go at its end. */
    hw_recording recording; /* unless it has the session's */
    uint64_t inputs_stamp;  /* of its inputs as they were first given; or 0 */
    int64_t inputs_bytes;
    bool has_copy_of_inputs;
    hw_json *next; /* what its program and its task have saved, while it is being suspended */
    hw_suspended_run last; /* what it is continued from */
    bool has_gone_on;      /* since then, and so may have made calls */
    bool is_used_up;       /* see hw_suspensions_use_up() */
} hw_run_suspension;

struct hw_run {
    atomic_int references;
    hw_store *store;
    bool is_ours;        /* it was submitted through this object, and not just found in the store */
    hw_stored_run facts; /* its status, times and counts are guarded, and the rest never changes */
    int flag_fd;         /* cancels it */

    /* These are its thread's, and go at its end. */
    hw_runtime *runtime;
    hw_perform_fn *perform;
    hw_hooks hooks;
    char *text, *account;
    hw_json *options;
    hw_run_request request;
    hw_control control;
    hw_store cancellable; /* `store`, with the run's cancel */
    hw_session *session;
    hw_gate_memory *memory; /* unless it has the session's */
    hw_sandbox_slot slot;   /* if its sandbox was started before its program is prepared */
    hw_lease lease;
    hw_lineage lineage;
    hw_queue_entry place;
    hw_share share;
    int64_t began_ns, file_bytes;
    int64_t conversation_bytes; /* of a task's copy of that */
    hw_json *folders;           /* as keys: those of a task, until it writes its output */
    hw_run_suspension suspension;
    LIST_ENTRY(hw_run) link; /* the table's */

    pthread_mutex_t mutex; /* guards the rest */
    uint64_t changes[HW_CHANGE_COUNT];
    hw_cond changed[HW_CHANGE_COUNT];
    LIST_HEAD(, hw_own_call) own_calls;
    hw_event_log log;
    bool has_log;
    hw_buf calls;       /* the events "call", with commas between */
    hw_json *approvals; /* by id, the event of each request that waits, with `since_ms` */
    bool is_promised;   /* its sender has the id, so it has a result whatever happens */
    bool has_ended;     /* or has been left suspended, for another object to continue */
    int refusal;        /* nonzero if it ended with `why`, and was not stored */
    hw_error why;
    char *result;
    char *result_so_far; /* of one that is suspended, with the requests that it waited for */
};

/* A runtime's runs that have yet to end. Thread-safe. */
typedef struct hw_run_table hw_run_table;

int hw_run_table_new(hw_runtime *runtime, hw_run_table **out, hw_error *err);
/* Shuts them down, and waits for their ends. */
void hw_run_table_free(hw_run_table *table);
/* For a shutdown: none that nobody waits for keeps its sandbox while it waits for a reviewer. */
void hw_run_table_drain(hw_run_table *table);
/* Suspends those that wait for a reviewer and can be, which takes a moment, and cancels the rest.
 */
void hw_run_table_shut_down(hw_run_table *table);
/* Waits at most that long, and says whether none is left. */
bool hw_run_table_await_empty(hw_run_table *table, int64_t ms);
/* A reference, or NULL. */
hw_run *hw_run_table_find(hw_run_table *table, const char *id);

/*
 * Gives a reference to a new run, for which hw_run_execute() or hw_run_spawn() must follow. Returns
 * 1 instead, with the earlier run, if that has the key. It never waits for the queue.
 */
int hw_run_submit(hw_runtime *runtime, hw_submission *submission, hw_run **out, hw_error *err);
/*
 * The same for a suspended one. Of `submission` it uses `hooks`, `cancel_on`, `session` and the
 * options of a continuation, and the caller sets `perform`. -EBUSY if another has it, -ENOENT
 * unless it is suspended.
 */
int hw_run_revive(hw_runtime *runtime, const char *id, hw_submission *submission, hw_run **out,
                  hw_error *err);

/* conduct.c: returns once it has ended, or is left suspended. */
void hw_run_execute(hw_run *run);
/* The same on a thread of its own. */
void hw_run_spawn(hw_run *run);

/* For that file. A run is released, then given its end, and then delisted. */
void hw_run_release(hw_run *run);
/* For admission.c and table.c. */
hw_run *hw_run_new(hw_store *store);
void hw_run_record_event(const char *type, const char *data, size_t size, void *context);

/* `table` may be NULL. A run that is not in it is read from the store. -ENOENT if there is none. */
int hw_run_find(hw_run_table *table, hw_store *store, const char *id, hw_run **out, hw_error *err);
/* Returns 1 with the run that has the key, or 0. -EEXIST if a fingerprint is not its own. */
int hw_run_find_by_key(hw_runtime *runtime, const char *submitter, const char *key,
                       const char *fingerprint, hw_run **out, hw_error *err);
HW_DEFINE_CLEANUP(hw_run, hw_run_free)

/* ---- For those who carry it out. Each but the last two takes NULL. ---- */

/* Its request is sound, so its sender need not wait for a refusal any longer. */
void hw_run_accept(hw_run *run);
/* Just before a program or a plan can have its first effect: uses up the run's key. */
int hw_run_start_effects(hw_run *run, hw_error *err);
/* For its files, if its caller has named no place for them; for a task's, always. */
hw_keeper hw_run_keeper(hw_run *run);
void hw_run_forget_files(hw_run *run);
/* With its mutex held. */
void hw_run_announce(hw_run *run, hw_run_change change);
