#include "run/sandbox.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "bridge/files.h"
#include "bridge/folder.h"
#include "bridge/message.h"
#include "bridge/stream.h"
#include "guest/guest.h"

#define READY_TIMEOUT_MS 60000
#define OOM_NEWS_MS 500
#define READS_PER_PUMP 16
#define LAST_WORDS_SIZE 800
/* With its run's leases, flags and a command tool's pipes. */
#define DESCRIPTORS_PER_SANDBOX 32

static void on_output(void *context, const char *data, size_t size)
{
    hw_sandbox_stream *stream = context;
    if (stream->capture)
        hw_capture_add(stream->capture, data, size);
}

static void take_news(hw_sandbox *sandbox, hw_json **message)
{
    hw_guest_news *news = &sandbox->news;
    const char *type = hw_json_get_text(*message, "type", "");
    news->ready |= strcmp(type, "ready") == 0;
    news->flushed |= strcmp(type, "flushed") == 0;
    if (strcmp(type, "exit") == 0) {
        news->exited = true;
        news->exit_code = hw_json_int(hw_json_get(*message, "code"), 1);
        news->out_of_memory = hw_json_is_true(hw_json_get(*message, "oom"));
    } else if (strcmp(type, "result") == 0 && !news->result &&
               hw_json_int(hw_json_get(*message, "step"), -1) == sandbox->step) {
        news->result = HW_TAKE(*message);
    }
}

static void on_message(void *context, const char *text, size_t size)
{
    hw_sandbox *sandbox = ((hw_sandbox_stream *)context)->sandbox;
    hw_guest_news *news = &sandbox->news;
    HW_AUTO(hw_json) *message = NULL;
    int rc =
        text ? hw_message_parse(text, size, sandbox->config->max_message_bytes, &message,
                                &news->why_garbled)
             : hw_fail(&news->why_garbled, -EFBIG, "it is too large; raise sandbox.max_message");
    if (rc < 0)
        news->garbled = true;
    else
        take_news(sandbox, &message);
}

static void on_request(void *context, const char *text, size_t size)
{
    hw_transport *transport = ((hw_sandbox_stream *)context)->sandbox->transport;
    if (transport->ops->receive)
        transport->ops->receive(transport, text, size);
}

static void on_bytes(void *context, hw_stream stream, const char *data, size_t size)
{
    hw_channel_reader_feed(&((hw_sandbox *)context)->streams[stream].reader, data, size);
}

/* Returns whether there was any. */
static bool read_output(hw_sandbox *sandbox)
{
    hw_container *container = sandbox->container;
    int reads = 0;
    int rc = 0;
    while (reads < READS_PER_PUMP && (rc = container->ops->read(container, on_bytes, sandbox)) == 0)
        reads++;
    if (rc == -EPIPE) {
        sandbox->lost = true;
        for (size_t i = 0; i < HW_STREAM_COUNT; i++)
            hw_channel_reader_finish(&sandbox->streams[i].reader);
    }
    return reads > 0 || sandbox->lost;
}

int hw_sandbox_pump(hw_sandbox *sandbox, hw_deadline deadline)
{
    /* Read before waiting: what TLS has buffered, poll() does not see. */
    if (!sandbox->lost && read_output(sandbox))
        return hw_deadline_check(deadline);
    struct pollfd fds[] = {
        { .fd = sandbox->wake_fd, .events = POLLIN },
        { .fd = sandbox->lost ? -1 : sandbox->container->fd, .events = POLLIN },
    };
    int rc = hw_poll(fds, HW_COUNT(fds), deadline);
    if (rc == 0 && fds[0].revents)
        hw_flag_lower(sandbox->wake_fd);
    return rc;
}

int hw_sandbox_send(hw_sandbox *sandbox, const hw_json *message, hw_deadline deadline)
{
    HW_AUTO_BUF hw_buf text = { 0 };
    hw_json_write(&text, message);
    return hw_channel_send(sandbox->container, HW_MESSAGE_CONTROL, &text, deadline);
}

int hw_sandbox_interrupt(hw_sandbox *sandbox, hw_deadline deadline)
{
    return hw_channel_send(sandbox->container, HW_MESSAGE_INTERRUPT, &(hw_buf){ 0 }, deadline);
}

bool hw_sandbox_is_fit(hw_sandbox *sandbox)
{
    if (!sandbox->lost)
        (void)read_output(sandbox);
    return !sandbox->spent && !sandbox->lost && !sandbox->news.exited &&
           !sandbox->container->ops->out_of_memory(sandbox->container) &&
           hw_deadline_check(sandbox->lifetime) == 0;
}

bool hw_sandbox_died_of_memory(hw_sandbox *sandbox)
{
    hw_container *container = sandbox->container;
    hw_deadline deadline = hw_deadline_in(OOM_NEWS_MS, -1);
    while (!sandbox->news.out_of_memory && !container->ops->out_of_memory(container))
        if (hw_sandbox_pump(sandbox, deadline) < 0)
            return false;
    return true;
}

int hw_sandbox_explain_loss(hw_sandbox *sandbox, int cancel_fd, hw_error *why)
{
    hw_container *container = sandbox->container;
    if (container->ops->explain_end)
        return container->ops->explain_end(container, cancel_fd, why);
    return hw_fail(why, hw_sandbox_died_of_memory(sandbox) ? -ENOMEM : -EIO,
                   "its container was killed, or the engine stopped");
}

static int send_runner(hw_sandbox *sandbox, hw_deadline deadline)
{
    HW_AUTO_BUF hw_buf modules = { 0 };
    for (const hw_embedded *file = hw_guest_files; file->name; file++)
        if (strncmp(file->name, HW_GUEST_MODULE_PREFIX, strlen(HW_GUEST_MODULE_PREFIX)) == 0) {
            hw_buf_add(&modules, file->name, strcspn(file->name, "."));
            hw_buf_add_char(&modules, '\0');
            hw_buf_add(&modules, file->text, file->size + 1);
        }
    const hw_buf *filter = &sandbox->container->guest_filter;
    HW_AUTO_FREE char *filter_text = malloc(2 * filter->size + 1);
    if (!filter_text)
        return -ENOMEM;
    hw_hex_encode(filter->data, filter->size, filter_text);

    HW_AUTO(hw_json) *setup = hw_json_new_object();
    hw_json_put_int(setup, "protocol", HW_PROTOCOL_VERSION);
    hw_json_put_text(setup, "mark", sandbox->streams[HW_STDOUT].reader.mark.text);
    hw_json_put_text(setup, "transport", sandbox->transport->ops->name);
    hw_json_put_int(setup, "max_message", sandbox->config->max_message_bytes);
    hw_json_put_text(setup, "seccomp", filter_text);
    hw_json_put_bool(setup, "spare", sandbox->is_spare);
    const hw_json *preload = sandbox->config->preload;
    hw_json_put(setup, "preload", preload ? hw_json_borrow(preload) : hw_json_new_array());
    int rc = hw_channel_send(sandbox->container, HW_MESSAGE_BOOT, &modules, deadline);
    return rc < 0 ? rc : hw_sandbox_send(sandbox, setup, deadline);
}

static int explain_stillbirth(hw_sandbox *sandbox, hw_capture *words, int cancel_fd, hw_error *err)
{
    hw_error why;
    int rc = words->total == 0 ? hw_sandbox_explain_loss(sandbox, cancel_fd, &why) : 0;
    if (rc == -ENOMEM)
        return hw_fail(err, -ENOMEM, "Python cannot start within %s; raise sandbox.memory",
                       hw_size_text(sandbox->config->memory_bytes).text);
    if (rc < 0 && sandbox->container->ops->explain_end)
        return hw_fail(err, rc, "%s", why.message);
    HW_AUTO(hw_json) *said = hw_capture_finish(words);
    const char *text = hw_json_text(said);
    size_t size = text ? strlen(text) : 0;
    while (size > 0 && text[size - 1] == '\n')
        size--;
    if (size == 0)
        return hw_fail(err, -EIO,
                       "the sandbox ended without a word as it started; check "
                       "sandbox.image, sandbox.seccomp_profile and the limits");
    return hw_fail(err, -EIO, "the sandbox ended as it started: %.*s", (int)size, text);
}

static int boot(hw_sandbox *sandbox, hw_task task, hw_error *err)
{
    __attribute__((cleanup(hw_capture_clear))) hw_capture words = { .limit = LAST_WORDS_SIZE };
    hw_deadline deadline = hw_deadline_in(READY_TIMEOUT_MS, task.cancel_fd);
    sandbox->streams[HW_STDERR].capture = &words;
    int rc = send_runner(sandbox, deadline);
    if (rc == -EPIPE) /* its output will say why */
        rc = 0;
    while (rc == 0 && !sandbox->news.ready && !sandbox->news.exited && !sandbox->lost)
        rc = hw_sandbox_pump(sandbox, deadline);
    sandbox->streams[HW_STDERR].capture = NULL;
    if (rc < 0)
        return hw_fail(err, rc, "the sandbox did not get ready: %s", strerrordesc_np(-rc));
    return sandbox->news.ready ? 0 : explain_stillbirth(sandbox, &words, task.cancel_fd, err);
}

static int start(hw_sandbox *sandbox, hw_runtime *runtime, hw_transport_kind kind, hw_task task,
                 hw_error *err)
{
    hw_id id;
    hw_id mark;
    int rc = hw_id_new(&id, err);
    if (rc == 0)
        rc = hw_id_new(&mark, err);
    if (rc == 0)
        rc = hw_flag_new(&sandbox->wake_fd, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < HW_STREAM_COUNT; i++) {
        hw_sandbox_stream *stream = &sandbox->streams[i];
        stream->sandbox = sandbox;
        stream->reader = (hw_channel_reader){
            .mark = mark,
            .max_message = (size_t)sandbox->config->max_message_bytes + HW_ENVELOPE_SIZE,
            .on_output = on_output,
            .on_message = on_message,
            .on_request = on_request,
            .context = stream,
        };
    }

    char name[sizeof HW_SANDBOX_PREFIX + sizeof id.text];
    (void)snprintf(name, sizeof name, HW_SANDBOX_PREFIX "%s", id.text);
    rc = kind == HW_TRANSPORT_STREAM
             ? hw_stream_new(sandbox->config, &sandbox->transport, err)
             : hw_files_new(name, sandbox->config, runtime->watcher, &sandbox->transport, err);
    if (rc < 0)
        return rc;
    const char *argv[] = {
        "python3", "-B", "-Xutf8", "-c", hw_embedded_find(hw_guest_files, "boot.py")->text, NULL,
    };
    int64_t lifetime_ms = sandbox->config->max_lifetime_ms;
    hw_container_spec spec = {
        .name = name,
        .argv = argv,
        .lifetime_ms = lifetime_ms + (sandbox->is_spare ? HW_SPARE_LIFETIME_MS : 0),
        .wake_fd = sandbox->wake_fd,
    };
    sandbox->transport->ops->equip(sandbox->transport, &spec);
    rc = runtime->backend->ops->start(runtime->backend, &spec, task, &sandbox->container, err);
    if (rc < 0)
        return rc;
    sandbox->lifetime = hw_deadline_in(sandbox->is_spare ? HW_SPARE_LIFETIME_MS : lifetime_ms, -1);
    rc = boot(sandbox, task, err);
    return rc < 0 ? rc
                  : sandbox->transport->ops->connect(sandbox->transport, sandbox->container, err);
}

/* The usual soft limit of 1024 is for programs that use select(), so it stays until it is in the
 * way. */
static void make_room(int sandboxes)
{
    struct rlimit limit;
    rlim_t wanted = (rlim_t)sandboxes * DESCRIPTORS_PER_SANDBOX;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || wanted <= limit.rlim_cur)
        return;
    limit.rlim_cur = MIN(2 * wanted, limit.rlim_max);
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static int start_over(hw_runtime *runtime, hw_transport_kind kind, hw_sandbox_use use, hw_task task,
                      hw_sandbox **out, hw_error *err)
{
    hw_sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (!sandbox)
        return hw_fail_memory(err);
    make_room(++runtime->sandboxes);
    sandbox->runtime = runtime;
    sandbox->is_spare = use == HW_SANDBOX_SPARE;
    sandbox->config = &runtime->config->sandbox;
    sandbox->wake_fd = -1;
    int rc = start(sandbox, runtime, kind, task, err);
    if (rc < 0)
        (void)hw_sandbox_destroy(sandbox, NULL);
    else
        *out = sandbox;
    return rc;
}

/* Trying `files` is the test of it, so where it works the test costs nothing. */
int hw_sandbox_start(hw_runtime *runtime, hw_sandbox_use use, hw_task task, hw_sandbox **out,
                     hw_error *err)
{
    hw_transport_kind wanted = runtime->config->sandbox.transport;
    hw_error why;
    if (wanted == HW_TRANSPORT_STREAM ||
        (wanted == HW_TRANSPORT_AUTO &&
         hw_sharing_is_ruled_out(&runtime->sharing, runtime->backend, &why)))
        return start_over(runtime, HW_TRANSPORT_STREAM, use, task, out, err);

    int rc = start_over(runtime, HW_TRANSPORT_FILES, use, task, out, &why);
    if (rc != -EXDEV)
        return rc < 0 ? hw_fail(err, rc, "%s", why.message) : 0;
    if (wanted == HW_TRANSPORT_FILES)
        return hw_fail(
            err, rc,
            "the files transport cannot work here, as %s; set sandbox.transport to auto or stream",
            why.message);
    hw_sharing_rule_out(&runtime->sharing, runtime->backend, &why);
    return start_over(runtime, HW_TRANSPORT_STREAM, use, task, out, err);
}

int hw_sandbox_kill(hw_sandbox *sandbox, hw_error *err)
{
    sandbox->spent = true;
    return sandbox->container ? sandbox->container->ops->remove(sandbox->container, err) : 0;
}

int hw_sandbox_destroy(hw_sandbox *sandbox, hw_error *err)
{
    int rc = hw_sandbox_kill(sandbox, err);
    hw_transport *transport = sandbox->transport;
    int transport_rc = transport ? transport->ops->destroy(transport, rc < 0 ? NULL : err) : 0;
    if (sandbox->container)
        sandbox->container->ops->release(sandbox->container);
    for (size_t i = 0; i < HW_STREAM_COUNT; i++)
        hw_channel_reader_clear(&sandbox->streams[i].reader);
    hw_json_free(sandbox->news.result);
    hw_inventory_clear(&sandbox->hold.inventory);
    hw_fd_close(&sandbox->wake_fd);
    sandbox->runtime->sandboxes--;
    free(sandbox);
    return rc < 0 ? rc : transport_rc;
}
