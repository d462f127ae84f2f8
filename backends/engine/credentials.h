/* What `docker login` has stored for a registry. No message ever holds any of it. */
#pragma once

#include "base/buf.h"
#include "base/os/deadline.h"

/*
 * Writes the X-Registry-Auth header for pulling `image`, or nothing if the user has no login at
 * its registry. May run a credential helper. `header` is the caller's to clear in every case.
 */
int hw_credentials_header(const char *image, hw_deadline deadline, hw_buf *header, hw_error *err);
