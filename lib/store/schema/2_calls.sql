-- A digest of the first run's context. NULL in lineages from version 1, until their first resume.
ALTER TABLE lineages ADD COLUMN context TEXT;

-- The runs of a lineage other than its first, whose id it has.
CREATE TABLE lineage_runs (
    id TEXT PRIMARY KEY,
    lineage TEXT NOT NULL REFERENCES lineages ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX lineage_runs_by_lineage ON lineage_runs (lineage);
INSERT INTO lineage_runs SELECT id, lineage FROM runs WHERE id != lineage;
DROP TABLE runs;

-- The calls of each lineage, in the order of `id`. ledger.h describes the columns.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    lineage TEXT NOT NULL REFERENCES lineages ON DELETE CASCADE,
    position INTEGER, -- in its plan, which holds the rest; NULL for a program's call
    state TEXT NOT NULL,
    conversation TEXT, -- set for as long as its next program must know of the call
    made_ms INTEGER NOT NULL DEFAULT 0,
    tool TEXT,
    identity TEXT,
    call_id TEXT,
    edited_identity TEXT,
    approved INTEGER NOT NULL DEFAULT 0,
    subjects TEXT,
    reason TEXT,
    arguments TEXT,
    result TEXT
) STRICT;
CREATE UNIQUE INDEX calls_by_lineage ON calls (lineage, position);
CREATE INDEX calls_by_conversation ON calls (conversation) WHERE conversation IS NOT NULL;
INSERT INTO calls (id, lineage, state, tool, identity, result)
SELECT id, lineage, iif(result IS NULL, 'unknown', 'done'), tool, identity, result FROM effects;
DROP TABLE effects;

-- A plan and its applies are a lineage too, which has no caller, so that no run can resume it.
INSERT INTO lineages (id, caller, submitter, touched_ms, expires_ms)
SELECT id, '', '', expires_ms, expires_ms + 7 * 86400000 FROM plans;
INSERT INTO calls (lineage, position, state)
SELECT plan_id, position, iif(done, 'done', 'unknown') FROM plan_calls ORDER BY plan_id, position;
DROP TABLE plan_calls;

-- A plan that is not listed here is refused, so losing this database cannot repeat its calls.
CREATE TABLE plan_lifetimes (
    id TEXT PRIMARY KEY REFERENCES lineages ON DELETE CASCADE,
    expires_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO plan_lifetimes SELECT id, expires_ms FROM plans;
DROP TABLE plans;
