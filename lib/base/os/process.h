/* Runs a program on the host. No shell is involved. */
#pragma once

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/os/allowance.h"

typedef struct hw_process_spec {
    const char *const *argv; /* NULL-terminated; a bare argv[0] is looked up on the PATH of `env` */
    const char *const *env;  /* NULL-terminated "NAME=value"; NULL inherits ours */
    const char *folder;      /* NULL inherits ours */
    const char *input;       /* the program has all of it, or never runs */
    size_t input_size;
    size_t output_limit;
    bool stops_at_limit; /* with -EFBIG; otherwise it may finish its work */
    hw_share *share;     /* optional: grows with the output; see HW_RESULT_COPIES */

    /* For hw_child_start() alone. */
    bool input_is_socket; /* so that descriptors can be sent on it */
    const int *extra_fds; /* they become its descriptors from 3 on */
    size_t extra_fd_count;
    bool outlives_us; /* it then sees the end of its input, when we die */
} hw_process_spec;

typedef struct hw_process_result {
    bool started;
    int exit_code; /* -1 unless it exited by itself */
    int signal;    /* what killed it, else 0 */
    hw_buf output;
    bool output_cut; /* it wrote more than the limit; the rest was discarded */
    hw_buf errors;   /* the last few KiB of its standard error, without trailing space */
} hw_process_result;

/*
 * Returns 0 if the program's end was seen, whatever its status. Otherwise (-ETIMEDOUT, -ECANCELED,
 * ...) `result->started` tells whether it ever ran. The program gets a session of its own, and its
 * whole process group is killed when this returns, or if our own process dies first.
 * `result` starts as { 0 } and is the caller's to clear in every case.
 */
int hw_process_run(const hw_process_spec *spec, hw_deadline deadline, hw_process_result *result,
                   hw_error *err);

void hw_process_result_clear(hw_process_result *result);
#define HW_AUTO_PROCESS __attribute__((cleanup(hw_process_result_clear)))

/* A program that stays, to be talked to. Its group dies with it, and with us. Not thread-safe. */
typedef struct hw_child hw_child;

/* Ignores what `spec` says of the contents of its input and output. */
int hw_child_start(const hw_process_spec *spec, hw_child **out, hw_error *err);
/* Kills it at once, if it has not been stopped. */
void hw_child_free(hw_child *child);
HW_DEFINE_CLEANUP(hw_child, hw_child_free)

/* They remain the child's, and none blocks. Writing to `input` never raises SIGPIPE. */
typedef struct hw_child_fds {
    int input, output;
    int errors; /* only to poll; -1 after its end */
    int ended;  /* readable once the program has */
} hw_child_fds;

hw_child_fds hw_child_descriptors(const hw_child *child);
/* Adds to `result->errors`, of which the end is kept. */
void hw_child_read_errors(hw_child *child, hw_process_result *result);
void hw_child_close_input(hw_child *child);
/* Closes its input, then sends SIGTERM, then SIGKILL, with `grace_ms` between. Only once. */
void hw_child_stop(hw_child *child, int64_t grace_ms, hw_process_result *result);
