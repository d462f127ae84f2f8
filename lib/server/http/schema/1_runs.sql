CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    caller TEXT NOT NULL,
    submitter TEXT NOT NULL,
    session_id TEXT,
    idempotency_key TEXT,
    fingerprint TEXT, -- of the request that used the key
    created_ms INTEGER NOT NULL,
    finished_ms INTEGER,
    status TEXT,
    reviewed INTEGER NOT NULL DEFAULT 0, -- it has asked for a decision
    call_count INTEGER NOT NULL DEFAULT 0,
    refused_calls INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER, -- kept of it, with events and files; NULL unless it was seen to end
    preview TEXT,
    -- The large columns come last, so that a listing never reads their pages.
    program TEXT,
    redacted_calls TEXT,
    result TEXT -- NULL in a finished run: it was interrupted, or there was no room
);
CREATE UNIQUE INDEX runs_by_key ON runs (submitter, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_end ON runs (finished_ms);

-- Whole events, in pieces, so that no watcher needs all of them in memory.
CREATE TABLE events (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    start INTEGER NOT NULL, -- the size of the pieces before it
    text TEXT NOT NULL,
    PRIMARY KEY (run_id, start)
);

CREATE TABLE files (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    base64 TEXT NOT NULL,
    PRIMARY KEY (run_id, path)
);
