-- The requests that each rendered page made. A revisit repeats them before it starts a browser.
CREATE TABLE renders (
    host INTEGER NOT NULL,
    page INTEGER NOT NULL,
    dependencies BLOB NOT NULL,         -- a list of Dependency, as MessagePack
    PRIMARY KEY (host, page)
) STRICT;

-- Whether scripts add content to the pages under a host's first path segment.
CREATE TABLE render_patterns (
    host INTEGER NOT NULL,
    pattern TEXT NOT NULL,
    is_dynamic INTEGER NOT NULL,
    useless_count INTEGER NOT NULL,     -- consecutive renders that added nothing
    updated_at REAL NOT NULL,
    PRIMARY KEY (host, pattern)
) STRICT, WITHOUT ROWID;
