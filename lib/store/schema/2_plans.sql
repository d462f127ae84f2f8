-- Set, on a call that is not done, if its irreversible tool said that it had failed.
ALTER TABLE plan_calls ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
