/* What every long public operation does first and last. */
#pragma once

#include "backends/backend.h"

struct hw_program;

typedef struct hw_operation {
    hw_control control;
    void *user_data;
    hw_tool_fn *on_call;
} hw_operation;

/* `operation` starts as { 0 }. `hooks` may be NULL. */
int hw_operation_init(hw_operation *operation, const hw_hooks *hooks, hw_error *err);
/* Gives the request what it needs of the hooks. */
int hw_operation_serve(const hw_operation *operation, struct hw_program *request, hw_error *err);
/* Delivers the last events. */
void hw_operation_clear(hw_operation *operation);
#define HW_AUTO_OPERATION __attribute__((cleanup(hw_operation_clear)))

/* Prints a document for the caller to keep. */
int hw_operation_return(const hw_json *document, char **out, hw_error *err);
