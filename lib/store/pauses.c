#include "store/pauses.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/c_locale.h"
#include "base/os/file.h"
#include "journal/journal.h"
#include "store/changes.h"
#include "store/continuity.h"
#include "store/query.h"

#define PAUSES_FILE "pauses.json"
#define EVERY_TOOL "*"
#define MOST_PAUSES 1000
#define LONGEST_TEXT 256
#define LARGEST_FILE ((size_t)16 << 20)
#define LEASE_WAIT_MS 5000

typedef struct file_path {
    char text[PATH_MAX + sizeof PAUSES_FILE];
} file_path;

static const char *path_in(const char *dir, file_path *out)
{
    (void)snprintf(out->text, sizeof out->text, "%s/" PAUSES_FILE, dir);
    return out->text;
}

static const char *tool_of(const hw_json *pause)
{
    return hw_json_get_text(pause, "tool", NULL);
}

static const char *caller_of(const hw_json *pause)
{
    return hw_json_get_text(pause, "caller", NULL);
}

/* ---- Reading ---- */

static bool are_pauses(const hw_json *json)
{
    HW_JSON_EACH (pause, json)
        if (!tool_of(pause))
            return false;
    return hw_json_is(json, HW_JSON_ARRAY);
}

/* Gives NULL if there are none. */
static int read_file(const char *dir, hw_json **out, hw_error *err)
{
    file_path room;
    const char *path = path_in(dir, &room);
    struct stat status;
    /* Not open(), which fails in another way when descriptors have run out. */
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return 0;
    HW_AUTO_BUF hw_buf text = { 0 };
    HW_AUTO(hw_json) *pauses = NULL;
    int rc = hw_file_read(path, LARGEST_FILE, &text, err);
    if (rc == -ENOENT && lstat(path, &status) < 0) /* the last one has just been lifted */
        return 0;
    if (rc < 0)
        return hw_wrap(err, -EIO, "every call counts as paused");
    if (hw_json_parse(hw_buf_text(&text), text.size, NULL, &pauses, NULL) < 0 ||
        !are_pauses(pauses))
        return hw_fail(err, -EIO,
                       "every call counts as paused: %s is damaged; `hatchway unpause` removes it",
                       path);
    *out = HW_TAKE(pauses);
    return 0;
}

int hw_pauses_load(const char *dir, hw_json **out, hw_error *err)
{
    hw_json *pauses = NULL;
    int rc = read_file(dir, &pauses, err);
    if (rc < 0)
        return rc;
    *out = pauses ?: hw_json_new_array();
    return *out ? 0 : hw_fail_memory(err);
}

static bool covers(const hw_json *pause, const char *tool, const char *caller)
{
    if (caller_of(pause) && strcmp(caller_of(pause), caller) != 0)
        return false;
    return tool ? hw_fnmatch(tool_of(pause), tool, 0) != FNM_NOMATCH
                : strcmp(tool_of(pause), EVERY_TOOL) == 0;
}

static void explain(const hw_json *pause, hw_error *why)
{
    const char *reason = hw_json_get_text(pause, "reason", NULL);
    bool is_all = strcmp(tool_of(pause), EVERY_TOOL) == 0;
    hw_error_set(why, "%s%s%s are paused, by %s since %s%s%s", is_all ? "all calls" : "calls to ",
                 is_all ? "" : tool_of(pause), caller_of(pause) ? " for this caller" : "",
                 hw_json_get_text(pause, "by", ""), hw_json_get_text(pause, "since", ""),
                 reason ? ": " : "", reason ?: "");
}

int hw_pauses_check(const hw_store *store, const char *tool, const char *caller, hw_error *why)
{
    HW_AUTO(hw_json) *pauses = NULL;
    int rc = read_file(store->dir, &pauses, why);
    HW_JSON_EACH (pause, pauses) {
        if (covers(pause, tool, caller)) {
            explain(pause, why);
            return 1;
        }
    }
    return rc;
}

/* ---- Changing ---- */

static int write_file(const char *dir, const hw_json *pauses, hw_error *err)
{
    file_path room;
    const char *path = path_in(dir, &room);
    HW_AUTO_FREE char *text = hw_json_print(pauses);
    HW_AUTO_FD int folder = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (!text)
        return hw_fail_memory(err);
    if (folder < 0 || fstat(folder, &status) < 0)
        return hw_fail_errno(err, "cannot open the folder %s", dir);
    if (!hw_json_first(pauses))
        return (unlink(path) < 0 && errno != ENOENT) || fsync(folder) < 0
                   ? hw_fail_errno(err, "cannot remove %s", path)
                   : 0;
    int rc = hw_file_replace(path, text, strlen(text), err);
    /* Or a pause that root makes would be unreadable to the service, and so stop every call. */
    if (rc == 0 && geteuid() == 0 && status.st_uid != 0 &&
        lchown(path, status.st_uid, status.st_gid) < 0)
        return hw_fail_errno(err, "cannot hand over %s", path);
    return rc;
}

static hw_json *new_pause(const hw_pause_order *order)
{
    hw_json *pause = hw_json_new_object();
    hw_json_put_text(pause, "tool", order->tool ?: EVERY_TOOL);
    hw_json_put_text(pause, "caller", order->caller);
    hw_json_put_text(pause, "reason", order->reason);
    hw_json_put_text(pause, "by", order->by);
    hw_json_put_text(pause, "since", hw_timestamp_of(hw_wall_ms()).text);
    return pause;
}

static bool selects_alike(const hw_json *a, const hw_json *b)
{
    return strcmp(tool_of(a) ?: "", tool_of(b) ?: "") == 0 &&
           strcmp(caller_of(a) ?: "", caller_of(b) ?: "") == 0;
}

/* It takes the place of one with the same tool and caller. */
static void put(hw_json *pauses, const hw_json *pause)
{
    HW_JSON_EACH (earlier, pauses) {
        if (selects_alike(earlier, pause)) {
            hw_json_replace(pauses, earlier, hw_json_copy(pause));
            return;
        }
    }
    hw_json_append(pauses, hw_json_copy(pause));
}

static int begin(hw_store *store, const hw_pause_order *order, hw_lease *lease, hw_error *err)
{
    const struct {
        const char *name, *text;
    } texts[] = { { "tool", order->tool },
                  { "caller", order->caller },
                  { "reason", order->reason },
                  { "by", order->by } };
    for (size_t i = 0; i < HW_COUNT(texts); i++)
        if (texts[i].text && (!*texts[i].text || strlen(texts[i].text) > LONGEST_TEXT))
            return hw_fail(err, -EINVAL, "`%s` must have 1 to %d bytes", texts[i].name,
                           LONGEST_TEXT);
    int rc = hw_store_use(store, err);
    return rc < 0 ? rc
                  : hw_lease_await(lease, store->dir, "the list of pauses", LEASE_WAIT_MS, err);
}

/* The file first: a pause must hold even when the journal is what has gone wrong. */
int hw_pauses_add(hw_store *store, const hw_pause_order *order, hw_json **out, hw_error *err)
{
    HW_AUTO_LEASE hw_lease lease = { 0 };
    HW_AUTO(hw_json) *pauses = NULL;
    HW_AUTO(hw_json) *pause = new_pause(order);
    int rc = begin(store, order, &lease, err);
    if (rc == 0)
        rc = hw_pauses_load(store->dir, &pauses, err);
    if (rc < 0)
        return rc;
    put(pauses, pause);
    if (hw_json_count(pauses) > MOST_PAUSES && (order->tool || order->caller))
        return hw_fail(err, -EINVAL, "there are %d pauses already; lift some, or pause every call",
                       MOST_PAUSES);
    rc = write_file(store->dir, pauses, err);
    if (rc < 0)
        return rc;
    hw_lease_release(&lease); /* the journal's lock may take long */
    rc = hw_journal_note(store->dir, "pause", NULL, order->caller, pause, err);
    if (rc < 0)
        return hw_wrap(err, -EIO, "the pause holds, but is not journalled");
    *out = HW_TAKE(pause);
    return 0;
}

static int journal_lifting(const char *dir, const hw_pause_order *order, const hw_json *lifted,
                           hw_error *err)
{
    HW_AUTO(hw_json) *fields = hw_json_new_object();
    hw_json_put_text(fields, "tool", order->tool);
    hw_json_put_text(fields, "reason", order->reason);
    hw_json_put_text(fields, "by", order->by);
    hw_json_put(fields, "lifted", hw_json_borrow(lifted));
    return hw_journal_note(dir, "unpause", NULL, order->caller, fields, err);
}

/* The service looks at those only now and then while a pause holds them back. */
static void make_decided_runs_due(hw_store *store)
{
    (void)hw_store_query(store, HW_TXN_WRITE,
                         "UPDATE suspensions SET due_ms = 0 WHERE due_ms > 0 AND run_id IN (SELECT "
                         "run_id FROM approval_requests WHERE held = 1 AND state != 'waiting')",
                         NULL, NULL, NULL);
}

/* The journal first: nothing is let through off the record. */
int hw_pauses_lift(hw_store *store, const hw_pause_order *order, hw_json **out, hw_error *err)
{
    HW_AUTO_LEASE hw_lease lease = { 0 };
    HW_AUTO(hw_json) *pauses = NULL;
    bool lifts_all = !order->tool && !order->caller;
    int rc = begin(store, order, &lease, err);
    if (rc < 0)
        return rc;
    rc = hw_pauses_load(store->dir, &pauses, err);
    bool is_damaged = rc == -EIO && lifts_all;
    if (rc < 0 && !is_damaged)
        return rc;

    HW_AUTO(hw_json) *selector = new_pause(order);
    HW_AUTO(hw_json) *report = hw_json_new_object();
    hw_json *lifted = hw_json_put(report, "lifted", hw_json_new_array());
    hw_json *remaining = hw_json_put(report, "remaining", hw_json_new_array());
    HW_JSON_EACH (pause, pauses)
        hw_json_append(lifts_all || selects_alike(pause, selector) ? lifted : remaining,
                       hw_json_copy(pause));
    if (!hw_json_is_whole(report) || !hw_json_is_whole(selector))
        return hw_fail_memory(err);
    if (!lifts_all && !hw_json_first(lifted))
        return hw_fail(err, -ENOENT,
                       "no pause has just that tool and caller; `hatchway pauses` lists them");

    bool changes = is_damaged || hw_json_first(lifted);
    rc = changes ? journal_lifting(store->dir, order, lifted, err) : 0;
    if (rc == 0 && !order->caller && strcmp(tool_of(selector), EVERY_TOOL) == 0)
        rc = hw_continuity_release_tokens(store, err);
    if (rc == 0 && changes)
        rc = write_file(store->dir, remaining, err);
    if (rc < 0)
        return hw_wrap(err, -EIO, "no pause is lifted");
    make_decided_runs_due(store);
    hw_changes_announce(store->changes);
    *out = HW_TAKE(report);
    return 0;
}

int hw_pauses_restore(const char *dir, const char *newer, const hw_pause_order *order,
                      hw_error *err)
{
    HW_AUTO(hw_json) *pauses = NULL;
    HW_AUTO(hw_json) *later = NULL;
    HW_AUTO(hw_json) *pause = new_pause(order);
    int rc = hw_pauses_load(dir, &pauses, err);
    if (rc < 0)
        return rc;
    (void)hw_pauses_load(newer, &later, NULL);
    HW_JSON_EACH (each, later)
        put(pauses, each);
    put(pauses, pause);
    return write_file(dir, pauses, err);
}
