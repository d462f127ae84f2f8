-- The labels of each lineage and conversation that has run under `flow`.
CREATE TABLE labels (
    owner TEXT PRIMARY KEY,
    labels TEXT NOT NULL, -- JSON: by label, what first set it
    expires_ms INTEGER NOT NULL -- those of a lineage stay for as long as that does too
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_expiry ON labels (expires_ms);
