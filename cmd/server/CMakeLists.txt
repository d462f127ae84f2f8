hatchway_layer(
    server
    SOURCES account.c
            mcp/attend.c mcp/batch.c mcp/dispatch.c mcp/job.c mcp/job_list.c mcp/pipes.c
            mcp/question.c mcp/report.c mcp/request.c mcp/server.c mcp/sessions.c mcp/tools.c
            seats.c
    USES hw_api hw_catalog hw_mcp hw_sql hw_base)
hatchway_embed(hw_server mcp_texts mcp/tools.json mcp/form.json)

target_sources(
    hw_server PRIVATE
    http/access.c
    http/address.c
    http/audit.c
    http/bodies.c
    http/chores.c
    http/connections.c
    http/db.c
    http/discretion.c
    http/exchange.c
    http/expiry.c
    http/feed.c
    http/fields.c
    http/history.c
    http/job.c
    http/jobs.c
    http/listener.c
    http/log.c
    http/mcp/foreman.c
    http/mcp/outbox.c
    http/mcp/peers.c
    http/metrics.c
    http/own_calls.c
    http/queue.c
    http/request.c
    http/revocation.c
    http/routes.c
    http/service.c
    http/sessions.c
    http/settings.c
    http/stream.c
    http/tokens.c
    http/uptime.c
    http/routes/about.c
    http/routes/approvals.c
    http/routes/events.c
    http/routes/mcp.c
    http/routes/page.c
    http/routes/runs.c
    http/routes/sessions.c
    http/routes/start.c)
target_link_libraries(hw_server PUBLIC PkgConfig::MHD)
hatchway_embed(hw_server http_description http/openapi.json)
hatchway_embed(hw_server http_migrations http/schema/1_runs.sql http/schema/1_tokens.sql
               http/schema/2_tokens.sql http/schema/2_uptime.sql)
file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
hatchway_embed(hw_server http_page_files ${page_files})
