/* Files as arguments. From the upload on, only the host can reach the copy that the tool gets. */
#include <stdio.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text.h"
#include "gate/files/files.h"
#include "store/kept_files.h"

#define MOST_FILES 1000
/* The one name that a file can have where the schema declares none, so that no rule is dodged. */
#define UNDECLARED_NAME "image.png"

static void spoil(hw_gate_call *call, const hw_error *why)
{
    call->file_fault = *why;
    call->fault = call->file_fault.message;
}

void hw_files_remove(hw_gate *gate, hw_gate_call *call)
{
    bool is_needed = call->is_suspended || call->has_restored_files;
    for (size_t i = 0; !is_needed && i < call->files.count; i++)
        hw_transfers_remove(gate->scope.transfers, &call->files.items[i]);
    hw_file_list_clear(&call->files);
}

/* Takes the file in every case. */
static int adopt(hw_gate *gate, hw_gate_call *call, const hw_transfer *file, hw_error *err)
{
    int rc = hw_file_list_add(&call->files, file, err);
    if (rc < 0)
        hw_transfers_remove(gate->scope.transfers, file);
    return rc;
}

void hw_files_claim(hw_gate *gate, hw_gate_call *call)
{
    HW_AUTO_FILE_LIST hw_file_list wanted = { 0 };
    hw_error why;
    int rc = hw_references_list(call->requested, MOST_FILES, &wanted, &why);
    for (hw_transfer *file = wanted.items; file && file < wanted.items + wanted.count; file++) {
        if (!gate->scope.transfers || !hw_transfers_claim(gate->scope.transfers, file))
            rc = hw_fail(&why, -ENOENT, "an argument refers to a file that was not sent for it");
        else if (adopt(gate, call, file, &why) < 0)
            rc = -ENOMEM;
    }
    if (rc < 0)
        spoil(call, &why);
}

/* ---- Copies that have been on disk for a while ---- */

/* Takes `fd`, which may be a negative errno. */
static int adopt_if_whole(hw_gate *gate, hw_gate_call *call, hw_transfer *file, int fd,
                          hw_error *err)
{
    HW_AUTO_FD int owned = fd;
    hw_digest approved = file->sha256;
    int rc = fd < 0 ? fd : adopt(gate, call, file, err);
    if (rc == 0)
        rc = hw_transfer_digest(file, owned, err);
    if (rc == 0 && strcmp(approved.hex, file->sha256.hex) != 0)
        rc = hw_fail(err, -EIO, "the host's copy has changed since the call was first made");
    return rc < 0 ? hw_wrap(err, rc, "%s", file->name) : 0;
}

void hw_files_save(const hw_gate_call *call, hw_json *saved)
{
    if (call->files.count == 0)
        return;
    hw_json_put(saved, "requested", hw_json_copy(call->requested));
    hw_json *digests = hw_json_put(saved, "files", hw_json_new_object());
    for (size_t i = 0; i < call->files.count; i++)
        hw_json_put_text(digests, call->files.items[i].id.text, call->files.items[i].sha256.hex);
}

/* What runs is what was asked about, whatever the program has written this time. */
void hw_files_restore(hw_gate *gate, hw_gate_call *call, const hw_json *saved)
{
    if (!hw_json_get(saved, "files"))
        return;
    hw_files_remove(gate, call);
    call->requested = hw_json_get(saved, "requested");
    call->has_restored_files = true;
    HW_JSON_EACH (digest, hw_json_get(saved, "files")) {
        hw_transfer file = { 0 };
        hw_error why;
        (void)snprintf(file.id.text, sizeof file.id, "%s", hw_json_key(digest));
        (void)snprintf(file.sha256.hex, sizeof file.sha256, "%s", hw_json_text(digest));
        int fd = hw_transfers_open(gate->scope.transfers, &file, &why);
        if (adopt_if_whole(gate, call, &file, fd, &why) < 0)
            spoil(call, &why);
    }
}

typedef struct kept_name {
    char text[sizeof(hw_id) + sizeof(hw_digest)];
} kept_name;

static kept_name name_in_plan(const char *plan_id, const hw_transfer *file)
{
    kept_name name;
    (void)snprintf(name.text, sizeof name.text, "%.16s-%s", plan_id, file->sha256.hex);
    return name;
}

static int refuse_lost(const hw_transfer *file, hw_error *err)
{
    return hw_fail(err, -ENOENT,
                   "the plan's file %s is no longer kept; make a new plan, with a larger "
                   "state.max_history if need be",
                   file->name);
}

int hw_files_keep_planned(hw_gate *gate, const char *plan_id, const hw_file_list *files,
                          hw_error *err)
{
    for (size_t i = 0; i < files->count; i++) {
        const hw_transfer *file = &files->items[i];
        kept_name name = name_in_plan(plan_id, file);
        hw_kept_file kept = { name.text, plan_id, gate->scope.principal.caller, file->bytes };
        HW_AUTO_FREE char *path = hw_transfers_path(gate->scope.transfers, file);
        int rc = path ? hw_kept_files_add(&gate->store, &kept, path,
                                          gate->shared->config->state.max_history_bytes, err)
                      : hw_fail_memory(err);
        if (rc < 0)
            return hw_wrap(err, rc, "the file %s cannot be kept", file->name);
    }
    for (size_t i = 0; i < files->count; i++) { /* the last may have pushed the first out */
        HW_AUTO_FREE char *path =
            hw_kept_file_path(&gate->store, name_in_plan(plan_id, &files->items[i]).text);
        if (!path || access(path, R_OK) < 0)
            return hw_fail(err, -EFBIG, "its files cannot all be kept; raise state.max_history");
    }
    return 0;
}

static int fetch_planned(hw_gate *gate, hw_gate_call *call, const char *plan_id, hw_transfer *file,
                         hw_error *err)
{
    HW_AUTO_FREE char *path = hw_kept_file_path(&gate->store, name_in_plan(plan_id, file).text);
    HW_AUTO_FD int kept_fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (kept_fd < 0)
        return refuse_lost(file, err);
    int fd = hw_transfers_copy(gate->scope.transfers, file, kept_fd,
                               hw_deadline_never(gate->closed_fd), err);
    return adopt_if_whole(gate, call, file, fd, err);
}

void hw_files_fetch_planned(hw_gate *gate, hw_gate_call *call, const char *plan_id)
{
    HW_AUTO_FILE_LIST hw_file_list wanted = { 0 };
    hw_error why;
    int rc = hw_references_list(call->requested, MOST_FILES, &wanted, &why);
    for (size_t i = 0; rc == 0 && i < wanted.count; i++)
        rc = fetch_planned(gate, call, plan_id, &wanted.items[i], &why);
    if (rc < 0)
        spoil(call, &why);
}

/* ---- Judging ---- */

static bool fits(hw_gate_call *call, const char *name, const hw_json *value, const hw_json *place)
{
    hw_transfer file;
    if (hw_reference_read(value, &file)) {
        if (call->modified && !hw_file_list_find(&call->files, &file))
            return hw_fail(&call->reason, false, "%.128s: a file can be left out, but not changed",
                           name);
        return hw_place_is_file(place) ||
               (hw_tool_shares_files(call->tool) && strcmp(file.name, UNDECLARED_NAME) == 0) ||
               hw_fail(&call->reason, false, "%.128s: takes no file or image", name);
    }
    if (hw_json_text(value) && hw_place_is_file(place))
        return hw_fail(&call->reason, false,
                       "%.128s: must be the path of a file that exists in the workspace", name);
    size_t index = 0;
    HW_JSON_EACH (item, value)
        if (!fits(call, name, item, hw_place_below(place, value, item, index++)))
            return false;
    return true;
}

bool hw_files_fit(hw_gate_call *call, const hw_json *given)
{
    if (hw_reference_read(given, &(hw_transfer){ 0 }))
        return hw_fail(&call->reason, false, "a file must be an argument, not all of them");
    HW_JSON_EACH (argument, given)
        if (!fits(call, hw_json_key(argument), argument,
                  hw_place_below(call->tool->file_arguments, given, argument, 0)))
            return false;
    return true;
}

/* ---- Where the copies are ---- */

typedef struct placing {
    const hw_gate *gate;
    const hw_gate_call *call;
    hw_json *paths;
} placing;

static hw_json *path_of(const hw_transfer *reference, void *context)
{
    const placing *p = context;
    const hw_transfer *file = hw_file_list_find(&p->call->files, reference);
    HW_AUTO_FREE char *path = file ? hw_transfers_path(p->gate->scope.transfers, file) : NULL;
    return path && hw_json_put(p->paths, path, hw_json_new_null()) ? hw_json_new_text(path) : NULL;
}

char *hw_files_print_arguments(hw_gate *gate, hw_gate_call *call, hw_json **paths)
{
    *paths = hw_json_new_object();
    HW_AUTO(hw_json) *placed =
        hw_references_replace(call->arguments, path_of, &(placing){ gate, call, *paths });
    char *text = placed ? hw_json_print(placed) : NULL;
    if (!text)
        hw_error_set(&call->reason, "the host lacks a file of the call, or ran out of memory");
    return text;
}

/* Takes `path`. */
static void show(hw_json *request, const hw_transfer *file, char *path)
{
    hw_json *files =
        hw_json_get(request, "files") ?: hw_json_put(request, "files", hw_json_new_array());
    hw_json *shown = hw_json_append(files, hw_json_new_object());
    hw_json_put_text(shown, "name", file->name);
    hw_json_put_int(shown, "bytes", file->bytes);
    hw_json_put_text(shown, "sha256", file->sha256.hex);
    hw_json_put(shown, "path", hw_json_adopt_text(path));
}

void hw_files_show(const hw_gate *gate, const hw_gate_call *call, hw_json *request)
{
    for (size_t i = 0; i < call->files.count; i++)
        show(request, &call->files.items[i],
             hw_transfers_path(gate->scope.transfers, &call->files.items[i]));
}

int hw_files_show_planned(const hw_gate *gate, const char *plan_id, hw_json *request, hw_error *err)
{
    HW_AUTO_FILE_LIST hw_file_list files = { 0 };
    int rc = hw_references_list(hw_json_get(request, "calls"), SIZE_MAX, &files, err);
    for (size_t i = 0; rc == 0 && i < files.count; i++) {
        HW_AUTO_FREE char *path =
            hw_kept_file_path(&gate->store, name_in_plan(plan_id, &files.items[i]).text);
        if (!path || access(path, R_OK) < 0)
            return refuse_lost(&files.items[i], err);
        show(request, &files.items[i], HW_TAKE(path));
    }
    return rc;
}

int hw_files_hide_masked(hw_json *request, hw_error *err)
{
    HW_AUTO(hw_json) *all = hw_json_take(request, "files");
    HW_AUTO_FILE_LIST hw_file_list visible = { 0 };
    const hw_json *masked = hw_json_get(request, "arguments") ?: hw_json_get(request, "calls");
    int rc = all ? hw_references_list(masked, SIZE_MAX, &visible, err) : 0;
    HW_JSON_EACH (shown, all) {
        hw_transfer file = { .bytes = hw_json_int(hw_json_get(shown, "bytes"), 0) };
        (void)snprintf(file.name, sizeof file.name, "%s", hw_json_get_text(shown, "name", ""));
        (void)snprintf(file.sha256.hex, sizeof file.sha256, "%s",
                       hw_json_get_text(shown, "sha256", ""));
        if (hw_file_list_find(&visible, &file))
            show(request, &file, strdup(hw_json_get_text(shown, "path", "")));
    }
    return rc;
}
