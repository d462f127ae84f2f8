-- A run has a row here from its first suspension until its end, so also while it is continued. As
-- long as its status is `suspended`, its `bytes` are set and its `expiry_ms` is not.
CREATE TABLE suspensions (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    lineage TEXT NOT NULL, -- empty if it has none
    served INTEGER NOT NULL,
    due_ms INTEGER, -- when it has something to go on with; NULL while it is continued
    forget_ms INTEGER NOT NULL, -- when it is cancelled, if nobody has continued it
    retention_ms INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0, -- how many of its continuations were cut short
    failures INTEGER NOT NULL DEFAULT 0, -- how many of those since it was last suspended
    recording_name TEXT NOT NULL, -- of a file in its folder; empty if `recording` has the text
    recording_bytes INTEGER NOT NULL,
    approvals TEXT NOT NULL, -- JSON: by id, the event of each request that it waits for
    recording TEXT,
    state TEXT NOT NULL -- JSON, with real values
) STRICT;
CREATE INDEX suspensions_by_due ON suspensions (served, due_ms);
CREATE INDEX suspensions_by_forgetting ON suspensions (forget_ms);
CREATE INDEX suspensions_by_lineage ON suspensions (lineage);

-- 1 if a suspended run waits for it, and 2 if one only keeps its decision for later.
ALTER TABLE approval_requests ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
CREATE INDEX approval_requests_by_run ON approval_requests (run_id);
CREATE INDEX approval_requests_by_holding ON approval_requests (state, held, expires_ms);

CREATE TRIGGER decision_makes_run_due AFTER UPDATE OF state ON approval_requests
WHEN new.held = 1 AND new.state != old.state
BEGIN
    UPDATE suspensions SET due_ms = 0 WHERE run_id = new.run_id AND due_ms IS NOT NULL;
END;
