#include "lib/server/http/service.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/os/deadline.h"
#include "base/os/file.h"
#include "lib/server/http/audit.h"
#include "lib/server/http/history.h"
#include "lib/server/http/job.h"
#include "lib/server/http/listener.h"
#include "lib/server/http/log.h"
#include "lib/server/http/maintenance.h"
#include "lib/server/http/mcp/peers.h"
#include "lib/server/http/metrics.h"
#include "lib/server/seats.h"

#define LOCK_FILE "service.lock"
#define MOST_LISTENERS 8
#define PAGE_ADDRESS "127.0.0.1:0"
#define WATCH_EVERY_MS 200
#define DRAIN_LOOK_EVERY_MS 20
/* For cancelled runs to end, and then for the last responses to leave. */
#define CANCEL_WAIT_MS 10000
#define FAREWELL_MS 2000

typedef struct server {
    http_service service;
    http_listener listeners[MOST_LISTENERS];
    size_t listener_count;
} server;

int http_service_claim(const char *folder, int *out_fd, hw_error *err)
{
    HW_AUTO_FREE char *path = hw_path_join(folder, LOCK_FILE);
    int rc = path ? hw_dir_create(folder, err) : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    HW_AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
        *out_fd = hw_fd_take(&fd);
        return 0;
    }
    if (errno != EWOULDBLOCK)
        return hw_fail_errno(err, "cannot lock %s", path);
    return hw_fail(err, -EBUSY,
                   "another service is using %s; stop it, or set HATCHWAY_STATE_DIR to another "
                   "folder",
                   folder);
}

bool http_service_is_running(const char *folder)
{
    HW_AUTO_FREE char *path = hw_path_join(folder, LOCK_FILE);
    HW_AUTO_FD int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd < 0 ? errno != ENOENT : flock(fd, LOCK_SH | LOCK_NB) < 0;
}

/* ---- Starting ---- */

/* The usual soft limit is 1024, which the connections alone could use up. */
static void allow_descriptors(const http_settings *settings)
{
    struct rlimit limit;
    rlim_t wanted = (rlim_t)(1024 + 2 * settings->max_connections + settings->max_queued +
                             32 * settings->max_runs);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = MIN(wanted, limit.rlim_max);
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int open_state(http_service *service, hw_error *err)
{
    int rc = http_db_open(service->folder, &service->history, err);
    if (rc == 0)
        rc = http_db_open(service->folder, &service->tokens, err);
    if (rc == 0)
        rc = http_uptime_load(service->history, &service->uptime, err);
    int interrupted =
        rc < 0 ? rc : http_history_interrupt(service->history, service->uptime, NULL, err);
    if (interrupted > 0) {
        hw_json *entry = http_log_entry("warning", "interrupted");
        hw_json_put_int(entry, "runs", interrupted);
        http_log_write(entry);
    }
    return MIN(interrupted, 0);
}

static int assemble(http_service *service, hw_error *err)
{
    int rc = http_settings_read(&service->settings, service->runtime, err);
    if (rc == 0)
        rc = open_state(service, err);
    if (rc == 0)
        rc = http_connections_new(&service->settings, &service->connections, err);
    if (rc == 0)
        rc = http_bodies_new(&service->settings, &service->bodies, err);
    if (rc == 0)
        rc = http_queue_new(&service->settings, &service->queue, err);
    if (rc == 0)
        rc = http_jobs_new(&service->jobs, err);
    if (rc == 0)
        rc = server_seats_new(service->runtime, service->settings.max_sessions_per_caller,
                              &service->seats, err);
    if (rc == 0)
        rc = http_sessions_new(service, &service->sessions, err);
    if (rc == 0)
        rc = http_mcp_new(service, &service->mcp, err);
    if (rc == 0)
        rc = http_audit_new(&service->audit, err);
    if (rc == 0)
        rc = http_metrics_new(&service->metrics, err);
    return rc;
}

static int listen_on(server *s, const char *address, hw_error *err)
{
    if (s->listener_count == MOST_LISTENERS)
        return hw_fail(err, -EINVAL, "server.listen takes at most %d addresses", MOST_LISTENERS);
    return http_listener_start(&s->listeners[s->listener_count++], &s->service, address, err);
}

static const http_listener *first_on_loopback(const server *s)
{
    for (size_t i = 0; i < s->listener_count; i++)
        if (s->listeners[i].socket.is_loopback)
            return &s->listeners[i];
    return NULL;
}

static int listen_everywhere(server *s, const http_service_options *options, hw_error *err)
{
    int rc = options->listen ? listen_on(s, options->listen, err) : 0;
    HW_JSON_EACH (address, options->listen ? NULL : s->service.settings.listen)
        if (rc == 0)
            rc = listen_on(s, hw_json_text(address), err);
    if (rc == 0 && s->listener_count == 0) {
        HW_AUTO_FREE char *usual = hw_format("unix:%s/service.sock", options->folder);
        rc = usual ? listen_on(s, usual, err) : hw_fail_memory(err);
    }
    if (rc == 0 && options->show_link && !first_on_loopback(s))
        rc = listen_on(s, PAGE_ADDRESS, err);
    return rc;
}

static void announce(const server *s)
{
    hw_json *entry = http_log_entry("info", "listening");
    hw_json *addresses = hw_json_put(entry, "addresses", hw_json_new_array());
    for (const http_listener *l = s->listeners; l < s->listeners + s->listener_count; l++) {
        hw_json_append(addresses, hw_json_new_text(l->url));
        if (!l->socket.path && !l->socket.is_loopback && !s->service.settings.tls_key)
            http_log_say("warning", "no_tls",
                         "tokens cross the network as plain text; set server.tls_certificate and "
                         "server.tls_key, or put a proxy with TLS in front");
    }
    http_log_write(entry);
}

/* A browser sends a fragment to no server, so the token reaches no log. */
static int show_link(const server *s, const http_service_options *options,
                     const http_secret *secret, hw_error *err)
{
    HW_AUTO_FREE char *link = hw_format("%s/#token=%s", first_on_loopback(s)->url, secret->text);
    if (!link)
        return hw_fail_memory(err);
    options->show_link(options->context, link);
    return 0;
}

/* ---- Serving and stopping ---- */

/* These take microseconds, and must never wait behind a disk. */
static void watch(http_service *service)
{
    http_connections_cut_late(service->connections);
    http_jobs_cancel_deserted(service->jobs);
}

static bool has_runs(http_service *service)
{
    http_load load = http_queue_load(service->queue);
    return load.running + load.waiting > 0;
}

static bool has_responses(http_service *service)
{
    return http_connections_count(service->connections).served > 0;
}

static bool outlast(http_service *service, bool (*is_busy)(http_service *), int64_t ms)
{
    hw_deadline deadline = hw_deadline_in(ms, -1);
    while (is_busy(service) && hw_deadline_check(deadline) == 0) {
        (void)hw_poll(NULL, 0, hw_deadline_within(deadline, DRAIN_LOOK_EVERY_MS));
        watch(service);
    }
    return !is_busy(service);
}

/* It goes on listening, because the runs may need decisions and answers to end. */
static void drain(http_service *service, int64_t patience_ms)
{
    http_queue_close(service->queue);
    if (!outlast(service, has_runs, patience_ms)) {
        http_log_say("warning", "cancelling", "runs are left after server.drain_timeout");
        http_jobs_cancel(service->jobs, NULL);
        (void)outlast(service, has_runs, CANCEL_WAIT_MS);
    }
    service->stopping = true;
    (void)outlast(service, has_responses, FAREWELL_MS);
}

static void dismantle(server *s)
{
    http_service *service = &s->service;
    for (size_t i = 0; i < s->listener_count; i++)
        http_listener_stop(&s->listeners[i]);
    http_mcp_free(service->mcp);
    http_jobs_free(service->jobs);
    http_sessions_free(service->sessions);
    server_seats_free(service->seats);
    http_audit_free(service->audit);
    http_queue_free(service->queue);
    http_bodies_free(service->bodies);
    http_connections_free(service->connections);
    free(service->metrics);
    http_db_close(service->tokens);
    http_db_close(service->history);
    hw_json_free(service->settings.tree);
}

static int open_doors(server *s, const http_service_options *options, hw_error *err)
{
    http_secret secret;
    allow_descriptors(&s->service.settings);
    int rc = options->show_link ? http_secret_new(&secret, &s->service.page_hash, err) : 0;
    if (rc == 0)
        rc = listen_everywhere(s, options, err);
    if (rc < 0)
        return rc;
    announce(s);
    return options->show_link ? show_link(s, options, &secret, err) : 0;
}

int http_service_run(const http_service_options *options, hw_error *err)
{
    __attribute__((cleanup(dismantle)))
    server s = { .service = { .runtime = options->runtime, .folder = options->folder } };
    HW_AUTO(http_maintenance) *maintenance = NULL;
    int rc = assemble(&s.service, err);
    if (rc < 0)
        return rc;
    rc = open_doors(&s, options, err);
    if (rc == 0)
        rc = http_maintenance_start(&s.service, &maintenance, err);
    while (rc == 0 &&
           hw_poll(NULL, 0, hw_deadline_in(WATCH_EVERY_MS, options->stop_fd)) == -ETIMEDOUT)
        watch(&s.service);
    if (rc == 0)
        http_log_write(http_log_entry("info", "draining"));
    drain(&s.service, rc == 0 ? s.service.settings.drain_timeout_ms : 0);
    return rc;
}
