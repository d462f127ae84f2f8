-- Each task that does not plan, in the order in which they came. conversations.h has the rules.
CREATE TABLE conversation_tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE,
    conversation TEXT NOT NULL, -- the id of its first task
    ledger_key TEXT NOT NULL, -- the `conversation` of its calls
    lineage TEXT NOT NULL,
    tools TEXT, -- those that it may use, as JSON; null for all
    overtaken INTEGER NOT NULL DEFAULT 0, -- a later task has run a program
    bytes INTEGER -- of the conversation's state, if this task's folder holds that
) STRICT;
CREATE INDEX conversation_tasks_by_conversation ON conversation_tasks (conversation);
