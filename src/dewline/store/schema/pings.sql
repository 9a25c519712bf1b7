-- Sites submitted anonymously. An accepted row is deleted; a rejected one stays, to refuse repeats.
CREATE TABLE submissions (
    url TEXT PRIMARY KEY,
    domain TEXT NOT NULL,
    title TEXT NOT NULL,
    via TEXT NOT NULL,
    first REAL NOT NULL,
    last REAL NOT NULL,
    times INTEGER NOT NULL DEFAULT 1,
    rejected INTEGER NOT NULL DEFAULT 0,
    vetted INTEGER NOT NULL DEFAULT 0   -- open submission has referred it to the operator
) STRICT;
CREATE INDEX submissions_of_domain ON submissions (domain);
CREATE INDEX waiting_submissions ON submissions (vetted) WHERE NOT rejected;

-- Rate limit buckets. Each is full again at `full_at`.
CREATE TABLE rate_limits (name TEXT PRIMARY KEY, full_at REAL NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE indexnow_keys (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    location TEXT NOT NULL,
    key TEXT NOT NULL,
    at REAL NOT NULL,                   -- time of the first submission, then of the last verification
    asked REAL NOT NULL DEFAULT 0,      -- when the key file was last requested
    valid INTEGER,                      -- NULL until verified
    UNIQUE (location, key)
) STRICT;

-- URLs pending verification of their key.
CREATE TABLE held_pings (
    key INTEGER NOT NULL,
    url TEXT NOT NULL,
    PRIMARY KEY (key, url)
) STRICT, WITHOUT ROWID;

-- Each feed that names a WebSub hub.
CREATE TABLE subscriptions (
    page INTEGER PRIMARY KEY,
    hub TEXT NOT NULL,
    topic TEXT NOT NULL,
    token TEXT NOT NULL UNIQUE,         -- the last part of its callback
    secret TEXT NOT NULL,
    due REAL NOT NULL DEFAULT 0,        -- time of the next subscription request
    asked REAL,                         -- time of the pending request, until the hub confirms or denies it
    attempts INTEGER NOT NULL DEFAULT 0,
    expires REAL
) STRICT;
CREATE INDEX subscriptions_due ON subscriptions (due);

-- Hosts whose owners have asked for robots.txt to be read again.
CREATE TABLE robots_requests (host INTEGER PRIMARY KEY) STRICT;
