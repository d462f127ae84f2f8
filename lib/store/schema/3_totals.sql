-- What each call has added to each of the guards' totals. Amounts are exact decimals. With
-- `running`, the sum over any window takes two rows, however many there are.
CREATE TABLE charges (
    total TEXT NOT NULL, -- a digest of what is summed, and of its key
    at_us INTEGER NOT NULL, -- the time of day, moved up where that keeps the order
    call_id TEXT NOT NULL, -- as its tool sees it
    amount TEXT NOT NULL,
    running TEXT NOT NULL, -- with those before it
    expires_ms INTEGER, -- NULL for never
    lineage TEXT, -- if so, it stays for as long as that does too
    PRIMARY KEY (total, at_us)
) STRICT, WITHOUT ROWID;
CREATE INDEX charges_by_call ON charges (call_id);
CREATE INDEX charges_by_expiry ON charges (expires_ms) WHERE expires_ms IS NOT NULL;

-- The charged calls that are not in the ledger yet. If their run ends, they were never made.
CREATE TABLE reservations (
    call_id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;
