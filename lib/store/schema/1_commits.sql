-- One row: how many durable transactions there have been. store.c says why.
CREATE TABLE commits (count INTEGER NOT NULL) STRICT;
INSERT INTO commits VALUES (0);
