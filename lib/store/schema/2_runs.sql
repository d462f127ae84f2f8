CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    caller TEXT NOT NULL,
    submitter TEXT NOT NULL, -- empty if it had none
    session_id TEXT,
    served INTEGER NOT NULL, -- it came through the service
    idempotency_key TEXT,
    fingerprint TEXT, -- of the request that used the key, or of the MCP server that sent it
    created_ms INTEGER NOT NULL,
    finished_ms INTEGER,
    -- NULL until it ends. Then the service's uptime at its end if it was served, and otherwise the
    -- time of day at which it expires.
    expiry_ms INTEGER,
    started INTEGER NOT NULL DEFAULT 0, -- a run with a key may have had effects
    reviewed INTEGER NOT NULL DEFAULT 0, -- it has asked for a decision
    cancelled INTEGER NOT NULL DEFAULT 0, -- another process wants it to end
    watched INTEGER NOT NULL DEFAULT 0, -- another process waits for its end
    call_count INTEGER NOT NULL DEFAULT 0,
    refused_calls INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER, -- kept of it, with its folder; NULL unless it was seen to end
    preview TEXT,
    -- The parts come last, so that a listing never reads their pages. A large one is NULL here, and
    -- a file in the run's folder.
    program TEXT,
    calls TEXT,
    events TEXT,
    result TEXT
) STRICT;
CREATE UNIQUE INDEX runs_by_key ON runs (submitter, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_expiry ON runs (served, expiry_ms, submitter, bytes);

-- One row: for how long services have run on this folder. runs.h says why.
CREATE TABLE uptime (ms INTEGER NOT NULL) STRICT;
INSERT INTO uptime VALUES (0);
