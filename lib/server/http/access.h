/* Whether a request may reach its handler. All of it is decided before the body is read. */
#pragma once

#include "lib/server/http/request.h"

/* The Host and the Origin. */
int http_access_check_site(const http_request *request, hw_error *err);
/* The token and its role, for `request->route`. Sets `request->who`. */
int http_access_identify(http_request *request, hw_error *err);
/* -ENOKEY once the token has been revoked or rotated. */
int http_access_recheck(const http_service *service, const http_identity *who, hw_error *err);

/* Whether a run or session that `submitter` sent is theirs to see and to end. */
bool http_access_owns(const http_identity *who, const char *submitter);
