#include <string.h>

#include "base/os/deadline.h"
#include "cmd/hatchway/common/runtime.h"
#include "cmd/hatchway/output/console.h"
#include "server/mcp/server.h"

/* For a script that pipes in its requests and still wants the answers. */
#define HANG_UP_GRACE_MS 1000
/* Within this, a mistake in the settings ends us before the client is told that all is well. */
#define HEAD_START_MS 2000

static void warn(void *console, const char *message)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    HW_LOCK(&mutex);
    cli_console_say_escaped(console, CLI_NOTICE, "warning:", message);
}

static void warn_of_settings(cli_console *console, const hw_json *report)
{
    if (!hw_json_get_text(report, "file", NULL))
        warn(console, "no configuration was read; `mcp` takes one only from --config or "
                      "$HATCHWAY_CONFIG, never from the working folder");
    HW_JSON_EACH (warning, hw_json_get(report, "warnings"))
        warn(console, hw_json_text(warning));
}

/* Reads nothing, so that the client's first requests stay where they are. */
static void *watch_for_hang_up(void *argument)
{
    int connected_fd = *(const int *)argument;
    if (hw_poll_one(STDIN_FILENO, POLLRDHUP, hw_deadline_in(INT32_MAX, connected_fd)) == 0 &&
        hw_poll(NULL, 0, hw_deadline_in(HANG_UP_GRACE_MS, connected_fd)) == -ETIMEDOUT)
        cli_interrupt_raise();
    return NULL;
}

/* A client that gives up on a slow start may only close our input: ssh sends no signal. */
static int await_servers(hw_runtime *runtime, hw_error *err)
{
    HW_AUTO_FD int connected_fd = -1;
    pthread_t watcher = 0;
    int rc = hw_flag_new(&connected_fd, err);
    if (rc == 0)
        rc = hw_thread_start(watch_for_hang_up, &connected_fd, &watcher, err);
    if (rc < 0)
        return rc;
    hw_hooks hooks = { .size = sizeof hooks, .cancel = cli_interrupt_switch() };
    rc = hw_runtime_connect(runtime, &hooks, err);
    hw_flag_raise(connected_fd);
    pthread_join(watcher, NULL);
    return rc;
}

static int check_settings(cli_console *console, hw_runtime *runtime, hw_error *err)
{
    HW_AUTO(cli_reply) *text = NULL;
    HW_AUTO(hw_json) *report = NULL;
    int rc = await_servers(runtime, err);
    if (rc == 0)
        rc = hw_runtime_check(runtime, &text, err);
    if (rc == 0)
        rc = hw_json_parse_text(text, &report, err);
    if (rc == 0)
        warn_of_settings(console, report);
    return rc;
}

/* Beside the serving: clients give up on `initialize` sooner than a slow server starts. */
typedef struct checking {
    cli_console *console;
    hw_runtime *runtime;
    int done_fd;
    int rc;
    hw_error why;
} checking;

static void *check(void *argument)
{
    checking *c = argument;
    c->rc = check_settings(c->console, c->runtime, &c->why);
    if (c->rc < 0)
        cli_interrupt_raise();
    hw_flag_raise(c->done_fd);
    return NULL;
}

static int check_and_serve(const mcp_host *host, const hw_json *options, int stop_fd, hw_error *err)
{
    HW_AUTO(mcp_server) *server = NULL;
    HW_AUTO_FD int done_fd = -1;
    pthread_t checker = 0;
    int rc = hw_flag_new(&done_fd, err);
    checking c = { .console = host->context, .runtime = host->runtime, .done_fd = done_fd };
    if (rc == 0)
        rc = mcp_server_new(host, &server, err);
    if (rc == 0)
        rc = hw_thread_start(check, &c, &checker, err);
    if (rc < 0)
        return rc;
    (void)hw_poll_one(done_fd, POLLIN, hw_deadline_in(HEAD_START_MS, -1));
    rc = mcp_stdio_serve(server, options, stop_fd, err);
    cli_interrupt_raise();
    pthread_join(checker, NULL);
    return c.rc < 0 && c.rc != -ECANCELED ? hw_fail(err, c.rc, "%s", c.why.message) : rc;
}

/* The client set our environment, so a reviewer's shell may not have the same state folder. */
static void add_own_command(hw_buf *out)
{
    static const char *const variables[] = { "HATCHWAY_STATE_DIR", "XDG_STATE_HOME" };
    for (size_t i = 0; i < HW_COUNT(variables) && out->size == 0; i++) {
        const char *folder = getenv(variables[i]);
        if (!folder || !*folder)
            continue;
        HW_AUTO_FREE char *here = *folder == '/' ? NULL : get_current_dir_name();
        HW_AUTO_FREE char *path = here ? hw_format("%s/%s", here, folder) : NULL;
        hw_buf_printf(out, "%s=", variables[i]);
        cli_add_word(out, path ? path : folder);
        hw_buf_add_char(out, ' ');
    }
    hw_buf_add_text(out, "hatchway");
}

/* It outlives the process, which a client may restart. Another file's tools are other tools. */
static int name_conversation(const cli_arguments *arguments, hw_json *options, hw_error *err)
{
    const char *file = arguments->values[CLI_OPTION_CONFIG] ?: getenv("HATCHWAY_CONFIG");
    HW_AUTO_FREE char *path = file ? realpath(file, NULL) : NULL;
    hw_digest name;
    int rc = hw_sha256(path ? path : "", path ? strlen(path) : 0, &name, err);
    if (rc == 0)
        hw_json_put_text(options, "conversation", name.hex);
    return rc;
}

static int serve(cli_console *console, const cli_arguments *arguments, hw_error *err)
{
    HW_AUTO(hw_json) *options = hw_json_new_object();
    HW_AUTO_FREE char *printed = NULL;
    HW_AUTO_BUF hw_buf command = { 0 };
    HW_AUTO(hw_runtime) *runtime = NULL;
    int stop_fd = -1;
    add_own_command(&command);
    int rc = name_conversation(arguments, options, err);
    if (rc == 0)
        rc = cli_runtime_options(arguments, options, &printed, err);
    /* Before the runtime, whose pool starts sandboxes at once. */
    if (rc == 0)
        rc = cli_interrupt_watch_fd(&stop_fd, err);
    if (rc == 0)
        rc = cli_runtime_open_lasting(arguments, CLI_CONFIG_NAMED_ONLY, &runtime, err);
    mcp_host host = { runtime, hw_buf_text(&command), warn, .context = console,
                      .stop = cli_interrupt_switch() };
    return rc < 0 ? rc : check_and_serve(&host, options, stop_fd, err);
}

static int mcp(cli_console *console, const cli_arguments *arguments)
{
    hw_error err;
    int rc = serve(console, arguments, &err);
    return rc < 0 && rc != -ECANCELED ? cli_console_fail(console, rc, &err) : CLI_EXIT_OK;
}

const cli_verb cli_verb_mcp = {
    .name = "mcp",
    .options =
        CLI_OPTIONS_CAP | CLI_OPTIONS_CALLER | CLI_OPTIONS_CONTEXT | CLI_OPTIONS_NAMED_CONFIG,
    .summary = "offer code execution to an MCP client, on stdio",
    .details = "Speaks MCP on standard input and output. The client's model gets execute_code,\n"
               "search_tools and get_result, and its programs call your tools through the gate.\n"
               "An approval goes to the client's user if the client can ask, else to the queue.\n"
               "\n"
               "A client chooses the working folder, so ./hatchway.yaml is never read: name the\n"
               "file with --config. The end of input, or SIGTERM, cancels every run.",
    .main = mcp,
};
