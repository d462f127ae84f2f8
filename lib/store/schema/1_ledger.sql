-- A first run and all its resumes, named after the first.
CREATE TABLE lineages (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    submitter TEXT NOT NULL, -- of the first run; empty if it had none
    touched_ms INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX lineages_by_expiry ON lineages (expires_ms);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    lineage TEXT NOT NULL REFERENCES lineages ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX runs_by_lineage ON runs (lineage);

-- Each call that may have had an effect. `result` is JSON, and NULL while its end has not been seen.
CREATE TABLE effects (
    id INTEGER PRIMARY KEY,
    lineage TEXT NOT NULL REFERENCES lineages ON DELETE CASCADE,
    tool TEXT NOT NULL,
    identity TEXT NOT NULL,
    result TEXT
) STRICT;
CREATE INDEX effects_by_lineage ON effects (lineage);
