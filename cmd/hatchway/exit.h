/* Exit codes. Scripts depend on them. */
#pragma once

enum {
    CLI_EXIT_OK = 0,
    CLI_EXIT_ERROR = 1,
    CLI_EXIT_USAGE = 2,
    CLI_EXIT_STOPPED = 3,
    CLI_EXIT_UNRESOLVED = 4,
    CLI_EXIT_TIMEOUT = 124,
    CLI_EXIT_FAILED = 125,
    CLI_EXIT_CANCELLED = 130,
};
