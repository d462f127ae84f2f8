/* Files between a client and its runs: inputs on the way in, and resources on the way out. */
#pragma once

#include "server/mcp/internal.h"

/* ---- uri.c ---- */

#define MCP_URI_START "hatchway://runs/"
#define MCP_URI_TEMPLATE MCP_URI_START "{run_id}/files/{+path}{?offset,length}"

/* A file of a run, or a part of one. */
typedef struct mcp_uri {
    hw_id run_id;
    char *path;
    bool is_part;
    int64_t offset, length; /* the second is -1 if it was not given */
} mcp_uri;

void mcp_uri_clear(mcp_uri *uri);
#define MCP_AUTO_URI __attribute__((cleanup(mcp_uri_clear)))

/* -ENOENT if it is not one of ours, and -EINVAL if its query is wrong. */
int mcp_uri_parse(const char *text, mcp_uri *out, hw_error *err);
/* As a JSON string. */
hw_json *mcp_uri_new(const char *run_id, const char *path);
/* The last part of the path of any URI, decoded. NULL if that is malformed. */
char *mcp_uri_file_name(const char *text);

/* ---- owner.c ---- */

/* What marks a run as this peer's, and as this server's. NULL if memory ran out. */
char *mcp_fingerprint(const mcp_request *request);
/* Whether this peer started it, or one like it did: perhaps before a restart. */
bool mcp_owns(const mcp_request *request, const hw_stored_run *run);
/* Returns a descriptor. -ENOENT, in the same words, if it is another's or does not exist. */
int mcp_open_own_file(const mcp_request *request, const mcp_uri *uri, hw_error *err);

/* ---- inputs.c ---- */

/* Turns the `inputs` of execute_code into those of a run. */
int mcp_inputs_read(const mcp_request *request, const hw_json *given, hw_json **out, hw_error *err);
/* Takes the place where such a file is stored out of the error of a run that was refused. */
void mcp_inputs_conceal(const mcp_request *request, hw_error *err);

/* ---- resources.c ---- */

/* Of an entry in a result's `files`: its `uri`, `name`, `size` and perhaps `mimeType`. */
hw_json *mcp_resource_describe(const char *run_id, const hw_json *file);

mcp_method_fn mcp_resources_list, mcp_resources_list_templates, mcp_resources_read;
