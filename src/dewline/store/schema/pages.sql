-- Every URL that was ever in scope or imported. Rows are never deleted.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    host INTEGER NOT NULL,
    source INTEGER,                     -- the source whose scope contains it
    role TEXT NOT NULL,
    depth INTEGER NOT NULL,             -- links followed from a source
    via INTEGER,                        -- the page that first led here
    first_seen REAL NOT NULL,
    backlog INTEGER NOT NULL,           -- it was already there when its source was added
    priority INTEGER NOT NULL,
    due REAL,                           -- time of the next fetch; NULL for never
    state TEXT NOT NULL DEFAULT 'queued',
    reason TEXT NOT NULL DEFAULT '',    -- a Reason code; for an indexed page, its last failure
    indexed_as INTEGER,                 -- its canonical page, to which links are credited
    shows INTEGER,                      -- its redirect target, if that is indexed under this URL
    version INTEGER,                    -- the last good copy
    content INTEGER,                    -- the content hash of that copy; NULL once it is withdrawn
    kind TEXT NOT NULL DEFAULT 'other',
    private INTEGER NOT NULL DEFAULT 0, -- hidden from anonymous visitors
    published REAL,
    fetched REAL,                       -- time of the last response
    changed REAL,                       -- time of the last significant version
    failures INTEGER NOT NULL DEFAULT 0,
    etag TEXT,
    modified TEXT,
    digest INTEGER,                     -- hash of the last body, so that a repeat is not parsed
    history BLOB,                       -- RevisitHistory, as MessagePack
    seq INTEGER,                        -- its sequence number in the change log
    listed INTEGER,                     -- its sequence number when it was first indexed
    reason_detail TEXT NOT NULL DEFAULT '',
    has_feed_text INTEGER NOT NULL DEFAULT 0,   -- indexed with the text of its feed entry
    policy_hash INTEGER,                -- hash of the response headers that carry directives
    is_redirect_only INTEGER NOT NULL DEFAULT 0, -- reached by redirects, never linked or listed
    is_confidential INTEGER NOT NULL DEFAULT 0  -- private for good; see frontier/access.py
) STRICT;
CREATE INDEX queue ON pages (host, priority, due) WHERE due IS NOT NULL;
-- The change log: each page once, at its latest change, so it never needs trimming.
CREATE INDEX change_log ON pages (seq) WHERE seq IS NOT NULL;
CREATE INDEX same_content ON pages (content) WHERE content IS NOT NULL;
CREATE INDEX aliases ON pages (indexed_as) WHERE indexed_as IS NOT NULL;
CREATE INDEX private_pages ON pages (via) WHERE private;
CREATE INDEX kept_redirects ON pages (shows) WHERE shows IS NOT NULL;

-- Kept exact by the writer, so that no report has to count pages.
CREATE TABLE state_counts (state TEXT PRIMARY KEY, pages INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    page INTEGER NOT NULL,
    at REAL NOT NULL,
    capture INTEGER,                    -- the response that it was parsed from
    significant INTEGER NOT NULL,       -- 0 if it differs from the previous version only in noise
    content INTEGER NOT NULL,
    packed BLOB NOT NULL,               -- a Document, as MessagePack in zstd
    link_times BLOB                     -- when each link was first seen; NULL if all are new
) STRICT;
CREATE INDEX versions_of_page ON versions (page);

-- Every position in a WARC file is here and nowhere else, so files can be rewritten.
CREATE TABLE captures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    page INTEGER,                       -- NULL for robots.txt and the like
    at REAL NOT NULL,
    status INTEGER NOT NULL,
    revisit INTEGER NOT NULL,
    file INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    length INTEGER NOT NULL
) STRICT;
CREATE INDEX captures_of_page ON captures (page);

CREATE TABLE warc_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,              -- bytes known to be durable; recovery truncates the rest
    remote TEXT                         -- its URL in cold storage, once moved there
) STRICT;

-- A frameset as it was served, before the text of its frames was added.
CREATE TABLE framesets (page INTEGER PRIMARY KEY, capture INTEGER, packed BLOB NOT NULL) STRICT;

CREATE TABLE frames (
    frame INTEGER NOT NULL,
    parent INTEGER NOT NULL,
    PRIMARY KEY (frame, parent)
) STRICT, WITHOUT ROWID;

-- The last feed or sitemap entry for each page.
CREATE TABLE entries (
    page INTEGER PRIMARY KEY,
    listing INTEGER NOT NULL,
    title TEXT NOT NULL,
    published REAL,
    updated REAL,
    packed BLOB,                        -- a feed entry's own text, as in versions
    private INTEGER NOT NULL DEFAULT 0  -- the feed was sent with `Cache-Control: private`
) STRICT;

CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;
