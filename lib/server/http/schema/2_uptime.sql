-- One row: for how long services have run on this folder. uptime.h says why.
CREATE TABLE uptime (ms INTEGER NOT NULL);
INSERT INTO uptime VALUES (0);

ALTER TABLE runs ADD COLUMN finished_uptime_ms INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_uptime ON runs (finished_uptime_ms) WHERE finished_ms IS NOT NULL;
