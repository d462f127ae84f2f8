hatchway_layer(gate
    SOURCES approval.c arguments.c decision.c execute.c gate.c handler_callback.c handler_command.c
            handler_terminal.c history.c policy.c prompt.c record.c review.c rules.c
    USES hw_tools)
