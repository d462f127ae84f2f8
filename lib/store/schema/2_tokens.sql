CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE, -- SHA-256 of 256 random bits, so it needs no salt
    roles INTEGER NOT NULL, -- a set of hw_role
    created_ms INTEGER NOT NULL,
    -- What owns its runs: its name, with #2, #3 and so on if that was a revoked token's before.
    submitter TEXT NOT NULL
) STRICT;

CREATE TABLE revocations (
    seq INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    submitter TEXT NOT NULL UNIQUE
) STRICT;
