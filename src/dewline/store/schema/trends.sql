-- Words, sites and stories that the operator has removed from the charts.
CREATE TABLE mutes (
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    at REAL NOT NULL,
    title TEXT NOT NULL,
    url TEXT NOT NULL,
    PRIMARY KEY (kind, value)
) STRICT, WITHOUT ROWID;
