CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    url TEXT NOT NULL UNIQUE,
    details BLOB NOT NULL               -- a Source, as JSON
) STRICT;

CREATE TABLE hosts (
    id INTEGER PRIMARY KEY,
    origin TEXT NOT NULL UNIQUE,
    ready_at REAL NOT NULL DEFAULT 0,   -- no request starts before this
    delay REAL NOT NULL DEFAULT 0,      -- the last crawl delay applied
    response_time REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    failing_since REAL,
    error TEXT NOT NULL DEFAULT '',     -- the error that caused the current back-off
    paused INTEGER NOT NULL DEFAULT 0,  -- by the operator
    robots_at REAL,
    error_status INTEGER NOT NULL DEFAULT 0,    -- the HTTP status of that error, if any
    is_robots_error INTEGER NOT NULL DEFAULT 0  -- the failed request was for robots.txt
) STRICT;

CREATE TABLE robots (
    host INTEGER PRIMARY KEY,
    body BLOB NOT NULL,
    denied_since REAL                   -- since when access to it has been refused
) STRICT;

-- A host (with its subdomains) or a URL prefix, without its scheme.
CREATE TABLE blocks (target TEXT PRIMARY KEY, at REAL NOT NULL) STRICT, WITHOUT ROWID;

-- Crawl metrics for each minute with activity.
CREATE TABLE activity (
    minute INTEGER PRIMARY KEY,         -- since 1970
    requests INTEGER NOT NULL,
    new INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    unchanged INTEGER NOT NULL,
    errors INTEGER NOT NULL,            -- no response, or a 5xx
    refusals INTEGER NOT NULL,          -- 403 and 429
    queued INTEGER NOT NULL
) STRICT;
