ALTER TABLE tokens ADD COLUMN group_names TEXT NOT NULL DEFAULT ''; -- with commas between them
ALTER TABLE tokens ADD COLUMN expires_ms INTEGER; -- NULL for never

CREATE INDEX approval_requests_by_state ON approval_requests (state);

-- The submitter of the token that decided it, if one did.
ALTER TABLE approval_requests ADD COLUMN decided_by TEXT;

-- The approvals that a waiting request has so far, all of its arguments as they are now.
CREATE TABLE approval_votes (
    request_id TEXT NOT NULL REFERENCES approval_requests (id) ON DELETE CASCADE,
    person TEXT NOT NULL, -- the token's name
    submitter TEXT NOT NULL, -- which token of that name it was
    vote TEXT NOT NULL, -- JSON
    PRIMARY KEY (request_id, person)
) STRICT;

-- The last edit of a waiting request. The request itself stays as its run made it.
CREATE TABLE approval_edits (
    request_id TEXT PRIMARY KEY REFERENCES approval_requests (id) ON DELETE CASCADE,
    edit TEXT NOT NULL -- JSON
) STRICT;

-- Both go when the request's own text does.
CREATE TRIGGER approval_votes_drop AFTER UPDATE OF request ON approval_requests
WHEN new.request = '' BEGIN
    DELETE FROM approval_votes WHERE request_id = new.id;
    DELETE FROM approval_edits WHERE request_id = new.id;
END;
