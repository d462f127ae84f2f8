/* The routes. Each group has a file in routes/, a row in routes.c, and its part of openapi.json. */
#pragma once

#include "server/http/common/request.h"

#define HTTP_PUBLIC 0U

typedef struct http_route {
    const char *method;
    const char *path; /* {name} stands for one segment, and {path} for all the rest */
    unsigned roles;   /* any one of these hw_role, or HTTP_PUBLIC */
    http_handler *handle;
    const char *query[2]; /* the parameters that it takes */
    /* Optional: whether it only ends or settles something, and so passes a token's limit. */
    bool (*is_urgent)(const http_request *request);
} http_route;

/* Sets `route` and `parameters` from `path`. -ENOENT, or -EBADRQC if only the method is wrong. */
int http_route_find(http_request *request, const char *method, hw_error *err);
/* -EINVAL if the query has a parameter that the route would ignore. */
int http_route_check_query(const http_request *request, hw_error *err);
/* Appends the methods that a path takes, as for the header Allow. */
void http_route_list_methods(hw_buf *out, const char *path);

/* routes/start.c */
http_handler http_post_run, http_post_step, http_post_ask, http_post_plan, http_post_apply;
http_handler http_post_session, http_get_sessions, http_get_session, http_delete_session;
/* routes/runs.c */
http_handler http_get_runs, http_get_run, http_delete_run, http_get_file, http_post_call;
http_handler http_get_events;
/* routes/approvals.c */
http_handler http_get_approvals, http_get_approval_events, http_get_approval,
    http_get_approval_file, http_post_decision;
/* routes/calls.c */
http_handler http_get_calls, http_post_resolution;
/* routes/pauses.c */
http_handler http_get_pauses, http_post_pause, http_post_unpause;
/* routes/mcp.c */
http_handler http_post_mcp, http_delete_mcp;
bool http_mcp_is_cancel(const http_request *request);
/* routes/about.c */
http_handler http_get_me, http_get_tools, http_get_audit, http_get_metrics, http_get_health,
    http_get_description;
http_handler http_get_page, http_get_audit_records;
