/* What the way a call ended proves about its effect. Every kind of tool is judged here. */
#pragma once

#include <stdint.h>

typedef enum hw_tool_ending {
    HW_TOOL_RETURNED,
    HW_TOOL_NOT_RUN, /* it was never started, or was turned away: nothing happened */
    HW_TOOL_FAILED,  /* the tool itself said that it failed */
    HW_TOOL_BROKE,   /* it ended in a fault that can come after its effect as well as before */
    HW_TOOL_LOST,    /* its end, or its result, was not seen */
} hw_tool_ending;

/* For a command's exit status, an HTTP status, and the code of a JSON-RPC error. */
hw_tool_ending hw_ending_of_command(int status, const char *errors);
hw_tool_ending hw_ending_of_http(long status);
hw_tool_ending hw_ending_of_rpc(int64_t code);
/* For the reading of a result, which gave 0 or a negative errno. */
hw_tool_ending hw_ending_of_reading(int rc);
