CREATE TABLE approval_requests (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    expires_ms INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'approved', 'denied', 'closed')),
    decision TEXT, -- JSON, until the run has collected it
    request TEXT NOT NULL, -- JSON, as the reviewer sees it
    edit_form TEXT NOT NULL -- JSON, for checking a change to its arguments
);
CREATE INDEX approval_requests_by_expiry ON approval_requests (expires_ms);
