-- A plan that is not listed here is refused, so losing this database cannot repeat its calls.
CREATE TABLE plans (
    id TEXT PRIMARY KEY,
    expires_ms INTEGER NOT NULL
) WITHOUT ROWID;

-- A call with no row is pending. One that is not done may or may not have had its effect.
CREATE TABLE plan_calls (
    plan_id TEXT NOT NULL REFERENCES plans (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    done INTEGER NOT NULL,
    PRIMARY KEY (plan_id, position)
) WITHOUT ROWID;
