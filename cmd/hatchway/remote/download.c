#include "cmd/hatchway/remote/link.h"

#include <libgen.h>
#include <string.h>
#include <sys/mman.h>

#include "base/digest.h"
#include "base/os/file.h"

/* The most that `sandbox.files.max_inline` can be. */
#define MAX_BYTES (INT64_C(1) << 30)
#define MAX_FILES 10000
#define MAX_PROBLEM 4096
#define FILE_TIMEOUT_MS 600000

int cli_download_prepare(const hw_json *options, hw_output **out, hw_error *err)
{
    const char *path = hw_json_get_text(options, "output", NULL);
    if (!path)
        return 0;
    /* This run reads no configuration, but the next local one would. */
    HW_AUTO_FREE char *config = strdup(getenv("HATCHWAY_CONFIG") ?: "");
    if (!config)
        return hw_fail_memory(err);
    return hw_output_new(path, hw_json_is_true(hw_json_get(options, "overwrite")), dirname(config),
                         out, err);
}

typedef struct allowance {
    int64_t files, bytes;
} allowance;

/* From a temporary file, as nothing may reach the output before it is known to be right. */
static int deliver(const cli_download *download, const hw_json *file, int fd, size_t size,
                   hw_error *err)
{
    static const char differs[] = "what came is not what the result lists";
    if (lseek(fd, 0, SEEK_END) != (off_t)size)
        return hw_fail(err, -EIO, differs);
    void *data = mmap(NULL, size + 1, PROT_READ, MAP_SHARED, fd, 0); /* no mapping is empty */
    if (data == MAP_FAILED)
        return hw_fail_errno(err, "cannot read it back");
    hw_digest digest;
    int rc = hw_sha256(data, size, &digest, err);
    if (rc == 0 && strcmp(digest.hex, hw_json_get_text(file, "sha256", "")) != 0)
        rc = hw_fail(err, -EIO, differs);
    if (rc == 0)
        rc = hw_output_add(download->output, hw_json_get_text(file, "path", ""), data, size, err);
    (void)munmap(data, size + 1);
    return rc;
}

/* -EEXIST if only this file is to be left out. Its `url` could lead anywhere, and is not used. */
static int fetch(const cli_download *download, const hw_json *file, allowance *left, hw_error *err)
{
    const char *name = hw_json_get_text(file, "path", "");
    int64_t size = hw_json_int(hw_json_get(file, "bytes"), -1);
    if (!hw_json_get_text(file, "url", NULL))
        return hw_fail(err, -EEXIST,
                       "the service did not keep it; raise its sandbox.files.max_inline");
    if (size < 0 || size > left->bytes || left->files-- <= 0)
        return hw_fail(err, -EEXIST, "--server brings at most %d files and 1GiB", MAX_FILES);
    left->bytes -= size;

    HW_AUTO_BUF hw_buf path = { 0 };
    hw_buf_printf(&path, "%s/files/", download->run_path);
    hw_http_escape(&path, name);
    HW_AUTO_FD int fd = -1;
    cli_link_request sent = { "GET", hw_buf_text(&path), .max_body = (size_t)size + MAX_PROBLEM,
                              .save_fd = &fd };
    HW_AUTO_RESPONSE hw_http_response response = { 0 };
    int rc = hw_file_open_spool(&fd, err);
    if (rc == 0)
        rc = cli_link_send(download->link, &sent,
                           hw_deadline_in(FILE_TIMEOUT_MS, download->cancel_fd), &response, err);
    return rc < 0 ? rc : deliver(download, file, fd, (size_t)size, err);
}

static void leave_out(hw_json *result, const hw_json *file, const char *reason)
{
    hw_json *list = hw_json_get(result, "files_left_out");
    if (!hw_json_is(list, HW_JSON_ARRAY))
        list = hw_json_put(result, "files_left_out", hw_json_new_array());
    hw_json *row = hw_json_append(list, hw_json_new_object());
    hw_json_put_text(row, "path", hw_json_get_text(file, "path", ""));
    hw_json_put_text(row, "reason", reason);
}

static void fail_run(const cli_download *download, hw_json *result, int rc, hw_error *why)
{
    hw_error_prepend(why, "output");
    if (strcmp(hw_json_get_text(result, "status", ""), "ok") != 0) {
        cli_console_say_escaped(download->link->console, CLI_NOTICE, "warning:", why->message);
        return;
    }
    hw_json_put_text(result, "status", rc == -ECANCELED ? "cancelled" : "failed");
    hw_json *error = hw_json_put(result, "error", hw_json_new_object());
    hw_json_put_text(error, "type", rc == -ECANCELED ? "Cancelled" : "OutputError");
    hw_json_put_text(error, "message", why->message);
    hw_json_put_text(error, "traceback", NULL);
}

static void save(const cli_download *download, hw_json *result)
{
    HW_AUTO(hw_json) *listed = hw_json_copy(hw_json_get(result, "files"));
    hw_json *saved = hw_json_put(result, "files", hw_json_new_array());
    allowance left = { MAX_FILES, MAX_BYTES };
    hw_error why;
    hw_error first_loss = { "" };
    int rc = 0;
    HW_JSON_EACH (file, listed) {
        if (rc == 0)
            rc = fetch(download, file, &left, &why);
        if (rc == 0)
            hw_json_append(saved, hw_json_copy(file));
        else
            leave_out(result, file, why.message);
        if (rc == -EEXIST && !*first_loss.message)
            hw_error_set(&first_loss, "%.200s: %s", hw_json_get_text(file, "path", ""),
                         why.message);
        rc = rc == -EEXIST ? 0 : rc;
    }
    if (rc == 0 && strcmp(hw_json_get_text(result, "status", ""), "cancelled") != 0)
        rc = hw_output_finish(download->output, &why);
    if (rc < 0)
        fail_run(download, result, rc, &why);
    else if (*first_loss.message)
        fail_run(download, result, -EEXIST, &first_loss);
    hw_json_put_text(result, "output", download->output_path);
}

void cli_download_files(const cli_download *download, hw_json *result)
{
    hw_json_free(hw_json_take(result, "output"));
    if (download->output)
        save(download, result);
    HW_JSON_EACH (file, hw_json_get(result, "files"))
        if (hw_json_is(file, HW_JSON_OBJECT))
            hw_json_free(hw_json_take(file, "url"));
}
