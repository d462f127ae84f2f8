/* Seccomp profiles in Docker's JSON format. */
#pragma once

#include "base/json/json.h"

/*
 * Reads the profile at `path`, or if that is NULL the built-in one of this name ("docker" or
 * "gvisor"). A file that is missing or is no profile gives -EINVAL.
 */
int hw_seccomp_load(const char *path, const char *built_in, hw_json **out, hw_error *err);

/*
 * Appends the profile as a classic BPF program, for a guest with no capabilities to install
 * itself. `machine` is the engine's, as uname spells it: "x86_64" or "aarch64".
 */
int hw_seccomp_compile(const hw_json *profile, const char *machine, hw_buf *program, hw_error *err);

/* The same through the user's cache, since it takes longer than a start. `program` starts empty. */
int hw_seccomp_compile_once(const hw_json *profile, const char *machine, hw_buf *program,
                            hw_error *err);

/* The profile as `linux.seccomp` of an OCI bundle, for the same guest. */
int hw_seccomp_to_oci(const hw_json *profile, const char *machine, hw_json **out, hw_error *err);
