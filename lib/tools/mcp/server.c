#include "tools/mcp/server.h"

#include <string.h>

#include "tools/mcp/listing.h"

#define CANCEL_CHECK_MS 20
/* A server that has been listed before holds up a run for this long, and after a failure not. */
#define PATIENCE_MS 5000
#define RESPITE_MS 10000
#define MAX_RELISTINGS 3

struct hw_mcp_server {
    const hw_config *config;
    const hw_server_config *settings;
    int stop_fd;
    const hw_mcp_revision *known; /* the refresher's own */

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t refreshed;
    pthread_t refresher;
    bool has_refresher, refreshing;
    int rc; /* of the last refresh */
    hw_error why;
    hw_deadline respite;

    hw_mcp_link *link;
    hw_json *tools;
    uint64_t version;
    hw_deadline expiry;
    bool watched; /* already when the listing began */
};

/* ---- The refresher, a thread that lives for one refresh ---- */

static hw_mcp_link *hold_link(hw_mcp_server *server)
{
    HW_LOCK(&server->mutex);
    return hw_mcp_link_hold(server->link);
}

static hw_mcp_link *swap_link(hw_mcp_server *server, hw_mcp_link *link)
{
    HW_LOCK(&server->mutex);
    hw_mcp_link *old = server->link;
    server->link = link;
    return old;
}

static int list_once(hw_mcp_server *server, hw_mcp_link *link, hw_deadline deadline, hw_error *err)
{
    hw_mcp_link_watch(link);
    bool watched = link->announces_changes && link->watching;
    link->changed = false;
    HW_AUTO(hw_json) *tools = NULL;
    int64_t ttl_ms = 0;
    int rc = hw_mcp_list_tools(link, deadline, &tools, &ttl_ms, err);

    HW_LOCK(&server->mutex);
    server->watched = rc == 0 && watched;
    server->expiry = hw_deadline_in(ttl_ms, -1);
    if (rc == 0 && (!server->tools || hw_json_equal(server->tools, tools) != 1)) {
        hw_json_free(server->tools);
        server->tools = HW_TAKE(tools);
        server->version++;
    }
    return rc;
}

static int list(hw_mcp_server *server, hw_mcp_link *link, hw_deadline deadline, hw_error *err)
{
    int rc = list_once(server, link, deadline, err);
    for (int i = 0; rc == 0 && link->changed && i < MAX_RELISTINGS; i++)
        rc = list_once(server, link, deadline, err);
    return rc;
}

/* The old process goes first, since it may hold a lock or a port that the new one needs. */
static int reconnect(hw_mcp_server *server, hw_deadline deadline, hw_error *err)
{
    hw_mcp_link_release(swap_link(server, NULL));
    HW_AUTO(hw_mcp_link) *link = NULL;
    int rc = hw_mcp_connect(server->config, server->settings, HW_TAKE(server->known), deadline,
                            &link, err);
    if (rc == 0)
        rc = list(server, link, deadline, err);
    if (rc < 0)
        return rc;
    server->known = link->revision;
    (void)swap_link(server, HW_TAKE(link));
    return 0;
}

static int renew(hw_mcp_server *server, hw_error *err)
{
    hw_deadline deadline = hw_deadline_in(server->settings->start_timeout_ms, server->stop_fd);
    hw_mcp_link *link = hold_link(server);
    int rc = link && !link->broken ? list(server, link, deadline, err) : 0;
    bool gone = !link || link->broken;
    hw_mcp_link_release(link);
    if (gone)
        rc = reconnect(server, deadline, err);
    if (rc == -ETIMEDOUT && err)
        hw_error_set(err, "%s within %s; its `start_timeout` setting raises that", err->message,
                     hw_duration_text(server->settings->start_timeout_ms).text);
    return rc;
}

static void *refresh(void *argument)
{
    hw_mcp_server *server = argument;
    hw_error why = { "" };
    int rc = renew(server, &why);
    HW_LOCK(&server->mutex);
    server->rc = rc;
    server->why = why;
    server->respite = hw_deadline_in(rc < 0 && server->tools ? RESPITE_MS : 0, -1);
    server->refreshing = false;
    pthread_cond_broadcast(&server->refreshed);
    return NULL;
}

/* ---- With the mutex held ---- */

static void begin_refresh(hw_mcp_server *server)
{
    if (server->refreshing)
        return;
    if (server->has_refresher)
        pthread_join(server->refresher, NULL);
    server->rc = hw_thread_start(refresh, server, &server->refresher, &server->why);
    server->has_refresher = server->refreshing = server->rc == 0;
}

static int await_refresh(hw_mcp_server *server, hw_deadline deadline)
{
    while (server->refreshing) {
        int rc = hw_deadline_check(deadline);
        if (rc < 0)
            return rc;
        (void)hw_cond_wait_ms(&server->refreshed, &server->mutex, CANCEL_CHECK_MS);
    }
    return 0;
}

static bool is_connected(const hw_mcp_server *server)
{
    return server->link && !server->link->broken;
}

static bool is_current(const hw_mcp_server *server)
{
    return is_connected(server) && !server->link->changed &&
           ((server->watched && server->link->watching) || hw_deadline_check(server->expiry) == 0);
}

/* ---- Its users ---- */

void hw_mcp_server_refresh(hw_mcp_server *server)
{
    HW_LOCK(&server->mutex);
    if (!is_current(server) && hw_deadline_check(server->respite) < 0)
        begin_refresh(server);
}

int hw_mcp_server_await(hw_mcp_server *server, int cancel_fd, uint64_t *version, hw_error *err)
{
    HW_LOCK(&server->mutex);
    /* The refresher's own deadline comes first, and says more. */
    int64_t ms = PATIENCE_MS + (server->tools ? 0 : server->settings->start_timeout_ms);
    int rc = await_refresh(server, hw_deadline_in(ms, cancel_fd));
    *version = server->version;
    if (rc == -ECANCELED)
        return hw_fail(err, rc, "cancelled");
    if (rc == 0 && server->rc == 0)
        return 0;
    return hw_fail(err, server->tools ? 1 : -EIO, "the MCP server '%s' is not available: %s",
                   server->settings->name, rc < 0 ? "it is slow to answer" : server->why.message);
}

hw_json *hw_mcp_server_tools(hw_mcp_server *server, uint64_t *version)
{
    HW_LOCK(&server->mutex);
    *version = server->version;
    return hw_json_copy(server->tools);
}

int hw_mcp_server_link(hw_mcp_server *server, hw_deadline deadline, hw_mcp_link **out,
                       hw_error *err)
{
    HW_LOCK(&server->mutex);
    if (!is_connected(server) || server->link->changed) {
        begin_refresh(server);
        int rc = await_refresh(server, deadline);
        if (rc < 0)
            return hw_fail(err, rc, "it was not ready in time");
    }
    if (!is_connected(server))
        return hw_fail(err, -EPIPE, "it has gone, and did not come back: %s",
                       server->rc < 0 ? server->why.message : "it ended again");
    *out = hw_mcp_link_hold(server->link);
    return 0;
}

bool hw_mcp_server_stands_by(hw_mcp_server *server, uint64_t version, const hw_json *tool)
{
    static const char hint[] = "annotations.readOnlyHint";
    HW_LOCK(&server->mutex);
    if (version == server->version)
        return true;
    HW_JSON_EACH (now, server->tools)
        if (strcmp(hw_json_get_text(now, "name", ""), hw_json_get_text(tool, "name", "")) == 0)
            return hw_json_is_true(hw_json_get_path(now, hint)) ||
                   !hw_json_is_true(hw_json_get_path(tool, hint));
    return false;
}

int hw_mcp_server_new(const hw_config *config, const hw_server_config *settings,
                      hw_mcp_server **out, hw_error *err)
{
    HW_AUTO_FREE hw_mcp_server *server = malloc(sizeof *server);
    if (!server)
        return hw_fail_memory(err);
    *server = (hw_mcp_server){
        .config = config,
        .settings = settings,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .refreshed = PTHREAD_COND_INITIALIZER,
        .respite.cancel_fd = -1,
        .expiry.cancel_fd = -1,
    };
    int rc = hw_flag_new(&server->stop_fd, err);
    if (rc == 0)
        *out = HW_TAKE(server);
    return rc;
}

void hw_mcp_server_hang_up(hw_mcp_server *server)
{
    hw_flag_raise(server->stop_fd);
    HW_LOCK(&server->mutex);
    if (server->link)
        server->link->ops->hang_up(server->link);
}

void hw_mcp_server_free(hw_mcp_server *server)
{
    if (!server)
        return;
    hw_mcp_server_hang_up(server);
    if (server->has_refresher)
        pthread_join(server->refresher, NULL);
    hw_mcp_link_release(server->link);
    hw_json_free(server->tools);
    hw_fd_close(&server->stop_fd);
    free(server);
}
