-- One row. A database with the same `id` is this one at another time.
CREATE TABLE continuity (
    id TEXT NOT NULL, -- empty until its first backup
    -- Until then, a retry may be of a request that a restore has forgotten.
    doubt_until_ms INTEGER NOT NULL
) STRICT;
INSERT INTO continuity VALUES ('', 0);

-- Those of whose calls some may be missing, after a restore or an erasure.
CREATE TABLE doubted_lineages (
    id TEXT PRIMARY KEY REFERENCES lineages ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE TABLE doubted_conversations (
    id TEXT PRIMARY KEY,
    until_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
