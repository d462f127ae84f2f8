/*
 * The library's messages name the file at fault, which is the operator's business. Clients get
 * STATE in place of the state folder's path.
 */
#pragma once

#include "lib/server/http/state.h"

/* In every string of a document that holds only the host's words. */
void http_conceal(const http_service *service, hw_json *words);

/* In the host's reasons within a result, a step or a call: in no value of a program or a tool. */
void http_conceal_in_result(const http_service *service, hw_json *record);
/* The same for its text. NULL if `json` does not have the path. */
char *http_conceal_in_text(const http_service *service, const char *json);
