hatchway_layer(
    server
    SOURCES mcp/attend.c mcp/batch.c mcp/dispatch.c mcp/job.c mcp/pipes.c mcp/question.c
            mcp/report.c mcp/request.c mcp/server.c mcp/sessions.c mcp/tools.c
    USES hw_api hw_catalog hw_mcp hw_base)
hatchway_embed(hw_server mcp_texts mcp/tools.json mcp/form.json)
