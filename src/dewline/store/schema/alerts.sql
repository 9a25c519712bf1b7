-- Operational problems. The operator is notified of each one once.
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    message TEXT NOT NULL,
    since REAL NOT NULL,
    ended REAL,
    is_reported INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX open_incidents ON incidents (kind) WHERE ended IS NULL;

-- Sources that are failing, including those that have not failed long enough to be an incident.
CREATE TABLE failing (source INTEGER PRIMARY KEY, since REAL NOT NULL) STRICT;

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule BLOB NOT NULL,                 -- an AlertRule, as JSON
    added REAL NOT NULL,
    start INTEGER NOT NULL,             -- last change log sequence number when added: later pages are new
    cursor INTEGER NOT NULL,            -- last sequence number that a saved search has processed
    due REAL                            -- next send time of a digest
) STRICT;

-- Pages that each saved search has reported, deduplicated by content hash.
CREATE TABLE announced (
    alert INTEGER NOT NULL,
    page INTEGER NOT NULL,
    content INTEGER NOT NULL,
    PRIMARY KEY (alert, page),
    UNIQUE (alert, content)
) STRICT, WITHOUT ROWID;

-- Messages that their channel has not yet accepted.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    alert INTEGER,                      -- NULL for a channel in the settings
    channel TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    written REAL NOT NULL,
    tried REAL,
    failures INTEGER NOT NULL DEFAULT 0,
    delivered TEXT NOT NULL DEFAULT ''  -- keys of the parts and targets that were accepted
) STRICT;
