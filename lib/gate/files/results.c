/* Files as results. The program fetches each from the host's copy, in which secrets are masked. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "gate/files/files.h"
#include "store/kept_files.h"

typedef struct taking {
    hw_gate *gate;
    hw_gate_call *call;
    const char *folder;
    hw_json *taken; /* by the tool's path, the program's */
    hw_file_list files;
} taking;

static bool is_within(const char *real_path, const char *folder)
{
    HW_AUTO_FREE char *real_folder = folder ? realpath(folder, NULL) : NULL;
    size_t size = real_folder ? strlen(real_folder) : 0;
    return real_folder && strncmp(real_path, real_folder, size) == 0 && real_path[size] == '/';
}

static void name_after(const hw_gate *gate, const char *path, hw_transfer *file)
{
    HW_AUTO_BUF hw_buf name = { 0 };
    hw_buf_add_text(&name, strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    hw_redact_secrets(gate->shared->redactor, &name);
    (void)snprintf(file->name, sizeof file->name, "%s",
                   name.failed || hw_transfer_name_fault(hw_buf_text(&name)) ? "file"
                                                                             : hw_buf_text(&name));
}

/* Returns a descriptor for the copy. */
static int copy(const taking *t, const char *path, hw_transfer *file, hw_error *err)
{
    hw_transfers *transfers = t->gate->scope.transfers;
    const hw_tool *tool = t->call->tool;
    HW_AUTO_FREE char *whole =
        hw_path_join(tool->config->kind == HW_TOOL_CALLBACK ? "." : tool->settings->folder, path);
    HW_AUTO_FREE char *real = whole ? realpath(whole, NULL) : NULL;
    HW_AUTO_FD int fd = real ? open(real, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hw_fail_errno(err, "it cannot be read");
    if (!S_ISREG(status.st_mode))
        return hw_fail(err, -EINVAL, "it is not a regular file");
    /* That has the keys, and a tool may build its path from what the program has passed. */
    if (is_within(real, t->gate->store.dir) && !is_within(real, hw_transfers_folder(transfers)))
        return hw_fail(err, -EACCES, "it is in the state folder");
    file->bytes = status.st_size;
    return status.st_nlink == 1 && is_within(real, t->folder)
               ? hw_transfers_move(transfers, file, real, err)
               : hw_transfers_copy(transfers, file, fd, hw_deadline_never(t->gate->aborted_fd),
                                   err);
}

static int import(taking *t, const char *path, hw_error *err)
{
    hw_gate *gate = t->gate;
    hw_transfer file = { .is_result = true };
    name_after(gate, path, &file);
    HW_AUTO_FD int fd = copy(t, path, &file, err);
    int rc = fd < 0 ? fd
                    : hw_redact_file(gate->shared->redactor, fd,
                                     hw_deadline_never(gate->aborted_fd), err);
    if (rc == 0 && !gate->scope.ledger) /* a plan notes it, and an apply compares it */
        rc = hw_transfer_digest(&file, fd, err);
    if (rc == 0)
        rc = hw_file_list_add(&t->files, &file, err);
    if (rc < 0 && fd >= 0)
        hw_transfers_remove(gate->scope.transfers, &file);
    if (rc < 0)
        return hw_wrap(err, rc, "the tool ran, but its file %s cannot be passed on", file.name);
    HW_AUTO_FREE char *fetched = hw_format(HW_GUEST_RESULTS "/%s/%s", file.id.text, file.name);
    /* The second is for a place that is both declared and noted. */
    if (!fetched || !hw_json_put(t->taken, path, hw_json_new_text(fetched)) ||
        !hw_json_put(t->taken, fetched, hw_json_new_text(fetched)))
        return hw_fail_memory(err);
    return 0;
}

/* `*item` is within `container`, and is replaced. */
static int take(taking *t, hw_json *container, hw_json **item, hw_error *err)
{
    const char *path = hw_json_text(*item);
    int rc = hw_json_get(t->taken, path) ? 0 : import(t, path, err);
    if (rc < 0)
        return rc;
    hw_json *placed = hw_json_replace(container, *item, hw_json_copy(hw_json_get(t->taken, path)));
    *item = placed ?: *item;
    return placed ? 0 : hw_fail_memory(err);
}

static int take_declared(taking *t, hw_json *container, hw_json **item, const hw_json *place,
                         hw_error *err)
{
    if (hw_json_text(*item) && hw_place_is_file(place))
        return take(t, container, item, err);
    size_t index = 0;
    for (hw_json *inner = hw_json_first(*item); place && inner; inner = hw_json_next(inner)) {
        int rc = take_declared(t, *item, &inner, hw_place_below(place, *item, inner, index++), err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static hw_json *item_at(const hw_json *container, const hw_json *step)
{
    if (hw_json_text(step))
        return hw_json_get(container, hw_json_text(step));
    hw_json *item = hw_json_is(container, HW_JSON_ARRAY) ? hw_json_first(container) : NULL;
    for (int64_t left = hw_json_int(step, 0); item && left > 0; left--)
        item = hw_json_next(item);
    return item;
}

static bool notes_file(const hw_json *note)
{
    return hw_json_is_true(hw_json_get(note, "file"));
}

static int take_noted(taking *t, hw_json *holder, const hw_json *note, hw_error *err)
{
    hw_json *container = holder;
    hw_json *item = hw_json_first(holder);
    HW_JSON_EACH (step, hw_json_get(note, "at")) {
        container = item;
        item = item_at(container, step);
    }
    if (!hw_json_text(item))
        return hw_fail(err, -EINVAL, "the tool ran, but its result lacks a file that it has noted");
    return take(t, container, &item, err);
}

/* The value is the one item of `holder`, so that it can be replaced like any other. */
static int take_all(taking *t, hw_json *holder, hw_error *err)
{
    hw_json *value = hw_json_first(holder);
    int rc = take_declared(t, holder, &value, t->call->tool->file_results, err);
    HW_JSON_EACH (note, hw_json_get(t->call->extras, "types"))
        if (rc == 0 && notes_file(note))
            rc = take_noted(t, holder, note, err);
    return rc;
}

static int list(hw_gate_call *call, const hw_file_list *files)
{
    call->extras = call->extras ?: hw_json_new_object();
    hw_json *transfers = hw_json_put(call->extras, "transfers", hw_json_new_array());
    for (size_t i = 0; i < files->count; i++) {
        hw_json *entry = hw_json_append(transfers, hw_json_new_object());
        hw_json_put_text(entry, "id", files->items[i].id.text);
        hw_json_put_text(entry, "name", files->items[i].name);
        hw_json_put_int(entry, "bytes", files->items[i].bytes);
        if (files->items[i].sha256.hex[0])
            hw_json_put_text(entry, "sha256", files->items[i].sha256.hex);
    }
    return hw_json_is_whole(call->extras) ? 0 : hw_fail_memory(&call->reason);
}

static bool may_have_files(const hw_gate_call *call)
{
    bool may = call->tool->file_results;
    HW_JSON_EACH (note, hw_json_get(call->extras, "types"))
        may |= notes_file(note);
    return may && hw_tool_shares_files(call->tool);
}

int hw_files_take_results(hw_gate *gate, hw_gate_call *call, const char *folder)
{
    if (!may_have_files(call))
        return 0;
    HW_AUTO(hw_json) *taken = hw_json_new_object();
    HW_AUTO(hw_json) *holder = hw_json_new_object();
    HW_AUTO(hw_json) *given = HW_TAKE(call->value);
    hw_json *tree = hw_json_printed(given) ? NULL : HW_TAKE(given);
    HW_AUTO_SHARE hw_share share = { 0 };
    const char *text = hw_json_printed(given);
    int rc = text ? hw_share_parse_json(text, strlen(text), 1, &share, &tree, &call->reason) : 0;
    if (rc == 0 && !hw_json_put(holder, "value", tree))
        rc = hw_fail_memory(&call->reason);
    taking t = { gate, call, folder, taken, { 0 } };
    if (rc == 0)
        rc = take_all(&t, holder, &call->reason);
    if (rc == 0 && t.files.count > 0)
        rc = list(call, &t.files);
    for (size_t i = 0; rc < 0 && i < t.files.count; i++)
        hw_transfers_remove(gate->scope.transfers, &t.files.items[i]);
    hw_file_list_clear(&t.files);
    if (rc == 0)
        call->value = hw_json_take(holder, "value");
    return rc;
}

/* ---- Replays ---- */

static hw_transfer listed(const hw_json *entry)
{
    hw_transfer file = { .bytes = hw_json_int(hw_json_get(entry, "bytes"), 0), .is_result = true };
    (void)snprintf(file.id.text, sizeof file.id, "%s", hw_json_get_text(entry, "id", ""));
    (void)snprintf(file.name, sizeof file.name, "%s", hw_json_get_text(entry, "name", ""));
    return file;
}

void hw_files_keep_results(hw_gate *gate, const hw_gate_call *call)
{
    HW_JSON_EACH (entry, hw_json_get(call->extras, "transfers")) {
        hw_transfer file = listed(entry);
        hw_kept_file kept = { file.id.text, gate->scope.owners.lineage,
                              gate->scope.principal.caller, file.bytes };
        HW_AUTO_FREE char *path = hw_transfers_path(gate->scope.transfers, &file);
        hw_error why = { "out of memory" };
        if (!path || hw_kept_files_add(&gate->store, &kept, path,
                                       gate->shared->config->state.max_history_bytes, &why) < 0)
            hw_events_say(gate->scope.events, "warning", "a replay of %s would lack its file: %s",
                          call->tool->config->name, why.message);
    }
}

/* It is masked again, since today's secrets may not be those of the run that kept it. */
static bool recall(hw_gate *gate, hw_transfer *file)
{
    hw_transfers *transfers = gate->scope.transfers;
    hw_deadline deadline = hw_deadline_never(gate->closed_fd);
    HW_AUTO_FD int present_fd = hw_transfers_open(transfers, file, NULL);
    if (present_fd >= 0)
        return true;
    HW_AUTO_FREE char *path = hw_kept_file_path(&gate->store, file->id.text);
    HW_AUTO_FD int kept_fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    HW_AUTO_FD int fd =
        kept_fd < 0 ? -1 : hw_transfers_copy(transfers, file, kept_fd, deadline, NULL);
    if (fd < 0 || hw_redact_file(gate->shared->redactor, fd, deadline, NULL) == 0)
        return fd >= 0;
    hw_transfers_remove(transfers, file);
    return false;
}

void hw_files_recall_results(hw_gate *gate, const hw_gate_call *call)
{
    bool is_whole = true;
    HW_JSON_EACH (entry, hw_json_get(call->extras, "transfers")) {
        hw_transfer file = listed(entry);
        is_whole &= recall(gate, &file);
    }
    if (is_whole) /* the entry may now be in another lineage */
        hw_files_keep_results(gate, call);
}
