-- Rules learned about each host.
CREATE TABLE findings (
    host INTEGER NOT NULL,
    topic TEXT NOT NULL,                -- trap, soft-404, parameters or mirror
    subject TEXT NOT NULL,              -- a URL pattern, directory, parameter or prefix
    evidence TEXT NOT NULL,             -- message for the operator; empty while there is nothing to report
    details BLOB NOT NULL,              -- detector state, as MessagePack
    PRIMARY KEY (host, topic, subject)
) STRICT;

-- URLs linked only from low-novelty pages. `host` and `group_name` are the key of a trap rule.
CREATE TABLE suspect_urls (
    page INTEGER PRIMARY KEY,
    host INTEGER NOT NULL,
    group_name TEXT NOT NULL
) STRICT;

-- For --scope web: the referrers of each registered domain, its daily spend and its deferred pages.
CREATE TABLE referrers (
    domain TEXT NOT NULL,
    referrer TEXT NOT NULL,
    PRIMARY KEY (domain, referrer)
) STRICT, WITHOUT ROWID;

CREATE TABLE budgets (
    domain TEXT PRIMARY KEY,
    day INTEGER NOT NULL,               -- since 1970
    spent INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE over_budget (
    domain TEXT NOT NULL,
    page INTEGER NOT NULL,
    PRIMARY KEY (domain, page)
) STRICT, WITHOUT ROWID;
