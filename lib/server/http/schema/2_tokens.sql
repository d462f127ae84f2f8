-- What owns a token's runs: its name, with #2, #3 and so on if that was a revoked token's before.
ALTER TABLE tokens ADD COLUMN submitter TEXT NOT NULL DEFAULT '';
UPDATE tokens SET submitter = name;

CREATE TABLE revocations (
    seq INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    submitter TEXT NOT NULL UNIQUE
);
INSERT INTO revocations (name, submitter)
    SELECT DISTINCT submitter, submitter FROM runs
    WHERE submitter NOT IN (SELECT name FROM tokens) AND submitter NOT IN ('operator', 'page');
