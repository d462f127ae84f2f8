-- What is still to be sent to `approval.notify` about each queued request.
CREATE TABLE notices (
    request_id TEXT NOT NULL REFERENCES approval_requests ON DELETE CASCADE,
    event TEXT NOT NULL,
    target TEXT NOT NULL, -- a digest of the URL
    due_ms INTEGER, -- NULL once a process has taken it
    PRIMARY KEY (request_id, event)
) STRICT, WITHOUT ROWID;
CREATE INDEX notices_by_target ON notices (target, due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX notices_by_time ON notices (due_ms) WHERE due_ms IS NOT NULL;
