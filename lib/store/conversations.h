/*
 * A conversation is a series of tasks from one author, one at a time. Its state is a folder within
 * that of its latest task, so it expires, and is backed up, as that run is. Each task starts from a
 * copy of its own, which becomes the state when the task ends.
 */
#pragma once

#include "store/runs.h"

/*
 * Enters a stored task in a new conversation, or in that of the task `continues`. -EBUSY while a
 * task of that has not ended. -EINVAL if it is unknown, has another author, or has been overtaken.
 *
 * If the previous task was `ok`, the finished calls that are still open become old, so that a
 * repeat goes to a reviewer. If not, all its finished calls are opened, so that one is replayed.
 */
int hw_conversations_join(hw_store *store, const hw_stored_run *task, const hw_lineage *lineage,
                          const hw_json *context, const hw_json *tools, const char *continues,
                          hw_error *err);

/* -EINVAL if a later task has run a program: a resume would not know of its calls. */
int hw_conversations_check_resume(hw_store *store, const hw_lineage *lineage, hw_error *err);

typedef struct hw_conversation_place {
    hw_id id;
    hw_id holder;        /* the task whose folder has the state; or empty */
    hw_id first_lineage; /* in the second case */
    hw_json *unrecorded; /* the lineages of the tasks since, which ended without leaving one */
} hw_conversation_place;

/* Of a task that has joined one. The caller frees `out->unrecorded`. */
int hw_conversations_find(hw_store *store, const char *task_id, hw_conversation_place *out,
                          hw_error *err);

/* The `tools` that it joined with, or else the previous task's. Leaves `out` alone if it has all.
 */
int hw_conversations_tools(hw_store *store, const char *task_id, hw_json **out, hw_error *err);

/* Before a task's program: no earlier task can be continued any more. */
int hw_conversations_overtake(hw_store *store, const char *task_id, hw_error *err);

/* The task's copy becomes the state, and the earlier one is removed. */
int hw_conversations_commit(hw_store *store, const char *task_id, int64_t bytes, hw_error *err);

/* Removes the state of the task's conversation, none of whose tasks can be continued then. */
int hw_conversations_erase(hw_store *store, const char *task_id, hw_error *err);

/* ---- A task's copy. `dir` is the state folder. ---- */

typedef enum hw_conversation_file {
    HW_CONVERSATION_STATE, /* JSON */
    HW_CONVERSATION_STEPS, /* see store/recording.h */
} hw_conversation_file;

/* Makes it, of hard links. -ENOENT if the holder's is gone. */
int hw_conversation_copy(const char *dir, const char *holder, const char *task_id, hw_error *err);
void hw_conversation_remove(const char *dir, const char *task_id);
int64_t hw_conversation_measure(const char *dir, const char *task_id);

int hw_conversation_read(const char *dir, const char *task_id, hw_conversation_file file,
                         hw_buf *out, hw_error *err);
int hw_conversation_write(const char *dir, const char *task_id, hw_conversation_file file,
                          const hw_buf *text, hw_error *err);
/* The folder in it for the inputs of the task `given_to`. NULL if memory ran out. */
char *hw_conversation_inputs_path(const char *dir, const char *task_id, const char *given_to);
