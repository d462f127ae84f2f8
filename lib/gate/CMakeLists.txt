hatchway_layer(gate
    SOURCES approval.c arguments.c budget.c budget_stage.c canceller.c credentials.c decision.c
            doubts.c edit.c execute.c gate.c handler_callback.c handler_command.c handler_queue.c handler_terminal.c
            handler_webhook.c health.c health_vitals.c history.c journal.c plan.c plan_document.c
            plan_review.c policy.c precedents.c prompt.c record.c redact.c redact_result.c
            redact_review.c redactor.c replay.c review.c rules.c spelling.c subjects.c webhook.c
    USES hw_journal hw_store hw_tools)
