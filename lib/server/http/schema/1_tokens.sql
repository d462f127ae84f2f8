CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE, -- SHA-256 of 256 random bits, so it needs no salt
    roles INTEGER NOT NULL, -- a set of http_role
    created_ms INTEGER NOT NULL
);
