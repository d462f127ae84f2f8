-- A digest of the first run's context. NULL in lineages from version 1, until their first resume.
ALTER TABLE lineages ADD COLUMN context TEXT;

-- ledger.h describes these.
ALTER TABLE effects ADD COLUMN state TEXT NOT NULL DEFAULT 'unknown';
ALTER TABLE effects ADD COLUMN call_id TEXT;
ALTER TABLE effects ADD COLUMN edited_identity TEXT;
ALTER TABLE effects ADD COLUMN approved INTEGER NOT NULL DEFAULT 0;
ALTER TABLE effects ADD COLUMN subjects TEXT;
ALTER TABLE effects ADD COLUMN arguments TEXT;
ALTER TABLE effects ADD COLUMN reason TEXT;
ALTER TABLE effects ADD COLUMN made_ms INTEGER NOT NULL DEFAULT 0;
UPDATE effects SET state = 'done' WHERE result IS NOT NULL;

-- Set for as long as the next program of that conversation must know of the call.
ALTER TABLE effects ADD COLUMN conversation TEXT;
CREATE INDEX effects_by_conversation ON effects (conversation) WHERE conversation IS NOT NULL;
