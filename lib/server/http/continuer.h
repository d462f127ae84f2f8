/* Continues the service's suspended runs as each becomes due. They cost it nothing until then. */
#pragma once

#include "server/http/common/state.h"

typedef struct http_continuer http_continuer;

int http_continuer_start(http_service *service, http_continuer **out, hw_error *err);
/* The runs that it has started go on. */
void http_continuer_stop(http_continuer *continuer);
