-- The run that made the latest try of a call. Its tool may be running until `try_ended`, for as long
-- as that run holds its lease.
ALTER TABLE calls ADD COLUMN tried_by TEXT;
ALTER TABLE calls ADD COLUMN try_ended INTEGER NOT NULL DEFAULT 0;
-- Its `result` is {"value", "extras"}, as for an MCP tool.
ALTER TABLE calls ADD COLUMN packs_result INTEGER NOT NULL DEFAULT 0;
-- A copy of it, in a later lineage, has been made again and has succeeded.
ALTER TABLE calls ADD COLUMN superseded INTEGER NOT NULL DEFAULT 0;
-- Of a plan's call, whose lineage has neither.
ALTER TABLE calls ADD COLUMN plan_caller TEXT;
ALTER TABLE calls ADD COLUMN plan_submitter TEXT;

CREATE INDEX unknown_calls ON calls (lineage) WHERE state = 'unknown';
CREATE INDEX unfinished_calls ON calls (call_id) WHERE state != 'done';

CREATE TRIGGER supersede_copies AFTER UPDATE OF state ON calls WHEN new.state = 'done'
BEGIN
    UPDATE calls SET superseded = 1
    WHERE call_id = new.call_id AND state != 'done' AND state = 'unknown';
END;
