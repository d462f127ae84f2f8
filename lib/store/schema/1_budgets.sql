-- What each caller has used of each daily budget.
CREATE TABLE spending (
    day INTEGER NOT NULL, -- since the Unix epoch; first in the key, so that purging needs no scan
    caller TEXT NOT NULL,
    meter TEXT NOT NULL,
    spent INTEGER NOT NULL,
    warned_limit INTEGER NOT NULL, -- the limit whose approach has been announced, or 0
    PRIMARY KEY (day, caller, meter)
) WITHOUT ROWID;
