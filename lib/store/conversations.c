#include "store/conversations.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "store/query.h"

#define LARGEST_FILE ((size_t)256 << 20)

#define OF_ITS_CONVERSATION                                                                        \
    "conversation = (SELECT conversation FROM conversation_tasks WHERE id = ?1)"

static void copy_id(hw_id *out, const char *text)
{
    (void)snprintf(out->text, sizeof out->text, "%s", text);
}

/* ---- Joining ---- */

#define SELECT_TASKS                                                                               \
    "SELECT id, conversation, ledger_key, lineage, overtaken, status, caller, submitter "          \
    "FROM conversation_tasks AS t JOIN runs USING (id) WHERE "
#define SELECT_LATEST SELECT_TASKS OF_ITS_CONVERSATION " ORDER BY t.seq DESC LIMIT 1"

static int name_key(const hw_stored_run *task, const hw_json *context, const char *conversation,
                    hw_digest *out, hw_error *err)
{
    hw_ledger_claim claim = { .caller = task->caller,
                              .submitter = task->submitter,
                              .context = context,
                              .conversation = conversation };
    return hw_conversation_key(&claim, out, err);
}

/* Another submitter does not learn that the task exists. */
static int check_author(const hw_json *named, const hw_stored_run *task, const hw_json *context,
                        hw_error *err)
{
    if (!named || strcmp(hw_row_text(named, "submitter"), task->submitter) != 0)
        return hw_fail(err, -EINVAL,
                       "there is no such task of this submitter, or it has expired or been erased, "
                       "or it made a plan");
    if (strcmp(hw_row_text(named, "caller"), task->caller) != 0)
        return hw_fail(err, -EINVAL, "it belongs to another caller than '%s'", task->caller);
    hw_digest key;
    int rc = name_key(task, context, hw_row_text(named, "conversation"), &key, err);
    if (rc == 0 && strcmp(key.hex, hw_row_text(named, "ledger_key")) != 0)
        return hw_fail(err, -EINVAL, "it had another context; give the same one again");
    return rc;
}

static int check_turn(const hw_json *named, const hw_json *latest, hw_error *err)
{
    const char *id = hw_row_text(latest, "id");
    hw_status status = hw_status_named(hw_row_text(latest, "status"));
    if (status == HW_STATUS_SUSPENDED)
        return hw_fail(err, -EBUSY,
                       "task %s has not ended, but waits for a reviewer; `hatchway runs continue` "
                       "goes on with it, and `hatchway runs cancel` ends it",
                       id);
    if (!hw_status_has_ended(status))
        return hw_fail(err, -EBUSY, "task %s is still running", id);
    if (hw_row_int(named, "overtaken"))
        return hw_fail(err, -EINVAL, "its conversation has gone on since; continue task %s", id);
    return 0;
}

static int prepare_ledger(hw_txn *txn, const hw_json *previous, hw_error *err)
{
    const char *key = hw_row_text(previous, "ledger_key");
    if (hw_status_named(hw_row_text(previous, "status")) == HW_STATUS_OK)
        return hw_txn_query(
            txn, "UPDATE calls SET made_ms = 0 WHERE conversation = ? AND state = 'done'",
            HW_BIND(HW_TEXT(key)), NULL, err);
    return hw_txn_query(txn,
                        "UPDATE calls SET conversation = ? "
                        "WHERE lineage = ? AND state = 'done' AND conversation IS NULL",
                        HW_BIND(HW_TEXT(key), HW_TEXT(hw_row_text(previous, "lineage"))), NULL,
                        err);
}

static int follow(hw_txn *txn, const hw_stored_run *task, const hw_json *context,
                  const char *continues, hw_id *conversation, hw_error *err)
{
    HW_AUTO(hw_json) *named = NULL;
    HW_AUTO(hw_json) *latest = NULL;
    int rc = hw_txn_query(txn, SELECT_TASKS "id = ?", HW_BIND(HW_TEXT(continues)), &named, err);
    if (rc == 0)
        rc = check_author(hw_json_first(named), task, context, err);
    if (rc == 0)
        rc = hw_txn_query(txn, SELECT_LATEST, HW_BIND(HW_TEXT(continues)), &latest, err);
    if (rc == 0)
        rc = check_turn(hw_json_first(named), hw_json_first(latest), err);
    if (rc == 0)
        rc = prepare_ledger(txn, hw_json_first(latest), err);
    copy_id(conversation, hw_row_text(hw_json_first(named), "conversation"));
    return rc < 0 ? hw_wrap(err, rc, "cannot continue task %.64s", continues) : 0;
}

/* Finding a run whose process has died is what ends it. */
static void end_if_abandoned(hw_store *store, const char *continues)
{
    HW_AUTO(hw_json) *rows = NULL;
    HW_AUTO_STORED_RUN hw_stored_run latest = { 0 };
    (void)hw_store_query(store, HW_TXN_READ, SELECT_LATEST, HW_BIND(HW_TEXT(continues)), &rows,
                         NULL);
    if (hw_json_first(rows))
        (void)hw_runs_find(store, hw_row_text(hw_json_first(rows), "id"), &latest, NULL);
}

int hw_conversations_join(hw_store *store, const hw_stored_run *task, const hw_lineage *lineage,
                          const hw_json *context, const hw_json *tools, const char *continues,
                          hw_error *err)
{
    HW_AUTO_FREE char *names = tools ? hw_json_print(tools) : NULL;
    if (tools && !names)
        return hw_fail_memory(err);
    if (continues)
        end_if_abandoned(store, continues);
    hw_id conversation = task->id;
    hw_digest key;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0 && continues)
        rc = follow(&txn, task, context, continues, &conversation, err);
    if (rc == 0)
        rc = name_key(task, context, conversation.text, &key, err);
    if (rc == 0)
        rc = hw_txn_query(
            &txn,
            "INSERT INTO conversation_tasks (id, conversation, ledger_key, lineage, tools) "
            "VALUES (?1, ?2, ?3, ?4, ifnull(?5, (SELECT tools FROM conversation_tasks "
            "WHERE conversation = ?2 ORDER BY seq DESC LIMIT 1)))",
            HW_BIND(HW_TEXT(task->id.text), HW_TEXT(conversation.text), HW_TEXT(key.hex),
                    HW_TEXT(lineage->id.text), HW_TEXT(names)),
            NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

int hw_conversations_check_resume(hw_store *store, const hw_lineage *lineage, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(
        store, HW_TXN_READ,
        "SELECT id FROM conversation_tasks WHERE conversation IN "
        "(SELECT conversation FROM conversation_tasks WHERE lineage = ? AND overtaken) "
        "ORDER BY seq DESC LIMIT 1",
        HW_BIND(HW_TEXT(lineage->id.text)), &rows, err);
    if (rc < 0 || !hw_json_first(rows))
        return rc;
    return hw_fail(err, -EINVAL,
                   "cannot resume: its conversation has gone on since; continue task %s",
                   hw_row_text(hw_json_first(rows), "id"));
}

/* ---- During a task, and after ---- */

int hw_conversations_find(hw_store *store, const char *task_id, hw_conversation_place *out,
                          hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc = hw_store_query(
        store, HW_TXN_READ,
        "SELECT id, conversation, lineage, bytes FROM conversation_tasks WHERE " OF_ITS_CONVERSATION
        " AND seq >= (SELECT ifnull(max(seq), 0) FROM conversation_tasks "
        "WHERE bytes IS NOT NULL AND " OF_ITS_CONVERSATION ") ORDER BY seq",
        HW_BIND(HW_TEXT(task_id)), &rows, err);
    if (rc < 0)
        return rc;
    const hw_json *first = hw_json_first(rows);
    bool holds = hw_json_digits(hw_json_get(first, "bytes"));
    if (!first ||
        (!holds && strcmp(hw_row_text(first, "id"), hw_row_text(first, "conversation")) != 0))
        return hw_fail(err, -ENOENT, "it has expired, or has been erased");
    *out = (hw_conversation_place){ .unrecorded = hw_json_new_array() };
    copy_id(&out->id, hw_row_text(first, "conversation"));
    copy_id(holds ? &out->holder : &out->first_lineage,
            hw_row_text(first, holds ? "id" : "lineage"));
    HW_JSON_EACH (row, rows)
        if (!(holds && row == first) && strcmp(hw_row_text(row, "id"), task_id) != 0)
            hw_json_append(out->unrecorded, hw_json_take(row, "lineage"));
    return out->unrecorded ? 0 : hw_fail_memory(err);
}

int hw_conversations_tools(hw_store *store, const char *task_id, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *rows = NULL;
    int rc =
        hw_store_query(store, HW_TXN_READ,
                       "SELECT tools FROM conversation_tasks WHERE id = ? AND tools IS NOT NULL",
                       HW_BIND(HW_TEXT(task_id)), &rows, err);
    return hw_json_first(rows)
               ? hw_json_parse_text(hw_row_text(hw_json_first(rows), "tools"), out, err)
               : rc;
}

/* No sync: the intent of the program's first change follows, and takes this to the disk too. */
int hw_conversations_overtake(hw_store *store, const char *task_id, hw_error *err)
{
    return hw_store_query(store, HW_TXN_WRITE,
                          "UPDATE conversation_tasks SET overtaken = 1 WHERE " OF_ITS_CONVERSATION
                          " AND id != ?1 AND NOT overtaken",
                          HW_BIND(HW_TEXT(task_id)), NULL, err);
}

/* Takes the state's bytes off its holder's, and names that. */
static int release(hw_txn *txn, const char *task_id, hw_json **holders, hw_error *err)
{
    int rc = hw_txn_query(txn,
                          "UPDATE runs SET bytes = max(runs.bytes - t.bytes, 0) "
                          "FROM conversation_tasks AS t WHERE t.id = runs.id AND t.id != ?1 "
                          "AND t.bytes IS NOT NULL AND " OF_ITS_CONVERSATION,
                          HW_BIND(HW_TEXT(task_id)), NULL, err);
    return rc < 0 ? rc
                  : hw_txn_query(txn,
                                 "UPDATE conversation_tasks SET bytes = NULL WHERE id != ?1 AND "
                                 "bytes IS NOT NULL AND " OF_ITS_CONVERSATION " RETURNING id",
                                 HW_BIND(HW_TEXT(task_id)), holders, err);
}

int hw_conversations_commit(hw_store *store, const char *task_id, int64_t bytes, hw_error *err)
{
    HW_AUTO(hw_json) *holders = NULL;
    HW_AUTO(hw_json) *own = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = release(&txn, task_id, &holders, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "UPDATE conversation_tasks SET bytes = ? WHERE id = ? RETURNING id",
                          HW_BIND(HW_INT(bytes), HW_TEXT(task_id)), &own, err);
    if (rc == 0)
        rc = hw_json_first(own) ? hw_txn_commit(&txn, err)
                                : hw_fail(err, -ENOENT, "it has been erased");
    HW_JSON_EACH (holder, rc == 0 ? holders : NULL)
        hw_conversation_remove(store->dir, hw_row_text(holder, "id"));
    return rc;
}

/* The folders first, so that a kill leaves none that could not be found again. */
int hw_conversations_erase(hw_store *store, const char *task_id, hw_error *err)
{
    const hw_sql_value *values = HW_BIND(HW_TEXT(task_id));
    HW_AUTO(hw_json) *tasks = NULL;
    HW_AUTO_TXN hw_txn txn = { 0 };
    int rc =
        hw_store_query(store, HW_TXN_READ, SELECT_TASKS OF_ITS_CONVERSATION, values, &tasks, err);
    if (!hw_json_first(tasks))
        return rc;
    HW_JSON_EACH (task, tasks) {
        HW_AUTO_STORED_RUN hw_stored_run run = { 0 };
        if (!hw_status_has_ended(hw_status_named(hw_row_text(task, "status"))) &&
            hw_runs_find(store, hw_row_text(task, "id"), &run, NULL) == 0 &&
            !hw_status_has_ended(run.status))
            return hw_fail(err, -EBUSY,
                           "task %s, which continues it, has not ended; wait for it, or cancel it",
                           run.id.text);
    }
    HW_JSON_EACH (task, tasks)
        hw_conversation_remove(store->dir, hw_row_text(task, "id"));
    rc = hw_txn_begin(&txn, store, HW_TXN_WRITE, err);
    if (rc == 0)
        rc = release(&txn, task_id, NULL, err);
    if (rc == 0)
        rc = hw_txn_query(&txn, "DELETE FROM conversation_tasks WHERE " OF_ITS_CONVERSATION, values,
                          NULL, err);
    return rc < 0 ? rc : hw_txn_commit(&txn, err);
}

/* ---- A task's copy ---- */

static const char *const file_names[] = {
    [HW_CONVERSATION_STATE] = "state.json",
    [HW_CONVERSATION_STEPS] = "steps",
};

static char *path_of(const char *dir, const char *task_id, const char *name)
{
    return hw_format("%s/runs/%s/conversation/%s", dir, task_id, name);
}

char *hw_conversation_inputs_path(const char *dir, const char *task_id, const char *given_to)
{
    return hw_format("%s/runs/%s/conversation/inputs/%s", dir, task_id, given_to);
}

/* Returns the bytes beneath `name`, and links each file into `to_fd`, unless that is -1. */
static int64_t walk(int parent_fd, const char *name, int to_fd)
{
    HW_AUTO(DIR) *folder = hw_tree_open(parent_fd, name);
    if (!folder)
        return -errno;
    int64_t bytes = 0;
    for (const char *child; bytes >= 0 && (child = hw_tree_next(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), child, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return -errno;
        if (!S_ISDIR(status.st_mode)) {
            if (to_fd >= 0 && linkat(dirfd(folder), child, to_fd, child, 0) < 0)
                return -errno;
            bytes += status.st_size;
            continue;
        }
        HW_AUTO_FD int child_fd = -1;
        if (to_fd >= 0 && (mkdirat(to_fd, child, 0700) < 0 ||
                           (child_fd = openat(to_fd, child, O_DIRECTORY | O_CLOEXEC)) < 0))
            return -errno;
        int64_t within = walk(dirfd(folder), child, child_fd);
        bytes = within < 0 ? within : bytes + within;
    }
    return bytes;
}

int hw_conversation_copy(const char *dir, const char *holder, const char *task_id, hw_error *err)
{
    HW_AUTO_FREE char *from = path_of(dir, holder, "");
    HW_AUTO_FREE char *to = path_of(dir, task_id, "");
    int rc = from && to ? hw_dir_create(to, err) : hw_fail_memory(err);
    if (rc < 0 || !to)
        return rc;
    HW_AUTO_FD int to_fd = open(to, O_DIRECTORY | O_CLOEXEC);
    int64_t bytes = to_fd < 0 ? -errno : walk(AT_FDCWD, from, to_fd);
    if (bytes == -ENOENT)
        return hw_fail(err, -ENOENT, "it is no longer kept");
    errno = bytes < 0 ? (int)-bytes : 0;
    return errno ? hw_fail_errno(err, "cannot copy %s", from) : 0;
}

void hw_conversation_remove(const char *dir, const char *task_id)
{
    HW_AUTO_FREE char *path = hw_format("%s/runs/%s/conversation", dir, task_id);
    if (path)
        (void)hw_tree_remove(AT_FDCWD, path);
}

int64_t hw_conversation_measure(const char *dir, const char *task_id)
{
    HW_AUTO_FREE char *path = path_of(dir, task_id, "");
    int64_t bytes = path ? walk(AT_FDCWD, path, -1) : 0;
    return bytes < 0 ? 0 : bytes;
}

int hw_conversation_read(const char *dir, const char *task_id, hw_conversation_file file,
                         hw_buf *out, hw_error *err)
{
    HW_AUTO_FREE char *path = path_of(dir, task_id, file_names[file]);
    return path ? hw_file_read(path, LARGEST_FILE, out, err) : hw_fail_memory(err);
}

/* As a new file, since the old one is the holder's too. */
int hw_conversation_write(const char *dir, const char *task_id, hw_conversation_file file,
                          const hw_buf *text, hw_error *err)
{
    HW_AUTO_FREE char *folder = path_of(dir, task_id, "");
    HW_AUTO_FREE char *path = path_of(dir, task_id, file_names[file]);
    if (!folder || !path || text->failed)
        return hw_fail_memory(err);
    int rc = hw_dir_create(folder, err);
    if (rc < 0)
        return rc;
    (void)unlink(path);
    HW_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        errno = -hw_fd_write_all(fd, text->data, text->size);
    return errno ? hw_fail_errno(err, "cannot write %s", path) : 0;
}
