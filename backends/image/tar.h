/* Private: turns a manifest (see survey.py) into a digest, or into a tar archive. */
#pragma once

#include "base/digest.h"
#include "base/json/json.h"
#include "base/os/deadline.h"

/* Covers every entry's path, mode and contents, and nothing about where the host keeps them. */
int hw_tar_digest(const hw_json *manifest, hw_deadline deadline, hw_digest *out, hw_error *err);

/* Writes the entries, then the records of bytecode.py. `out` is the digest of what was read. */
int hw_tar_write(const hw_json *manifest, const hw_buf *bytecode, int fd, hw_deadline deadline,
                 hw_digest *out, hw_error *err);
