-- The files under `kept`, in the order in which they came. One that has no row left is removed.
CREATE TABLE kept_files (
    name TEXT NOT NULL,
    lineage TEXT NOT NULL REFERENCES lineages (id) ON DELETE CASCADE,
    caller TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    UNIQUE (name, lineage)
) STRICT;
CREATE INDEX kept_files_by_lineage ON kept_files (lineage);
