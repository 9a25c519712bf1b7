-- Only a version with a predecessor has link times, so a first crawl adds nothing here.
CREATE INDEX edits ON versions (at) WHERE significant AND link_times IS NOT NULL;
-- A page may show another's version, which retention must then keep.
CREATE INDEX current_copies ON pages (version) WHERE version IS NOT NULL;

-- Each writer session gives its range of the change log a random name. Two copies of a collection
-- share the names up to where they diverged, so an export cursor from another copy is detected.
CREATE TABLE eras (start INTEGER PRIMARY KEY, name TEXT NOT NULL) STRICT;

-- Bytes of each WARC file that no capture references.
CREATE TABLE waste (file INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;

-- Unreferenced files that are pending deletion.
CREATE TABLE pending_deletions (
    location TEXT PRIMARY KEY,
    remote INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Recently deleted versions, for the archive index to delete too.
CREATE TABLE dropped (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    version INTEGER NOT NULL,
    at REAL NOT NULL
) STRICT;
