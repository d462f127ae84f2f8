/* The stdio transport: one peer, and one message a line. */
#pragma once

#include "lib/server/mcp/server.h"

/*
 * Serves standard input and output until the input ends or `stop_fd` becomes readable. It fails if
 * the client stops reading. `options` are those of mcp_peer_new().
 */
int mcp_stdio_serve(mcp_server *server, const hw_json *options, int stop_fd, hw_error *err);
