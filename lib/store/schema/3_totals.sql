-- What each call has added to each of the guards' totals. Amounts are exact decimals. With
-- `running`, the sum over any window takes two rows, however many there are.
CREATE TABLE charges (
    total TEXT NOT NULL, -- a digest of what is summed, and of its key
    at_us INTEGER NOT NULL, -- the time of day, moved up where that keeps the order
    call_id TEXT NOT NULL, -- of the first try that was not refused
    amount TEXT NOT NULL,
    running TEXT NOT NULL, -- with those before it
    expires_ms INTEGER, -- NULL for never
    lineage TEXT, -- if so, it stays for as long as that does too
    PRIMARY KEY (total, at_us)
) STRICT, WITHOUT ROWID;
ALTER TABLE calls ADD COLUMN charged_as TEXT; -- the `call_id` of its charges, if it has any
CREATE INDEX charges_by_call ON charges (call_id);
CREATE INDEX charges_by_expiry ON charges (expires_ms) WHERE expires_ms IS NOT NULL;

-- The charged calls that are not in the ledger yet. If their run ends, they were never made.
CREATE TABLE reservations (
    call_id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The latest rows of both tables above, until there are enough to move together. They fit in one
-- page, and have no index, so a commit writes that page alone however many totals a call has.
CREATE TABLE new_charges (
    total TEXT NOT NULL,
    at_us INTEGER NOT NULL, -- later than any of this total in `charges`
    call_id TEXT NOT NULL,
    amount TEXT NOT NULL,
    running TEXT NOT NULL,
    expires_ms INTEGER,
    lineage TEXT,
    reserved_by TEXT, -- the `run_id` of its reservation, if it has one
    PRIMARY KEY (total, at_us)
) STRICT, WITHOUT ROWID;

-- For a later step of a session: the first step's lineage, which `per: run` means.
ALTER TABLE lineages ADD COLUMN counts_with TEXT;
CREATE INDEX lineages_by_first ON lineages (counts_with) WHERE counts_with IS NOT NULL;
-- For a refused call: the lineage whose repeat of it has its `call_id`.
ALTER TABLE calls ADD COLUMN claimed_by TEXT;
