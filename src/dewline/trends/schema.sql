-- Most tables repeat a page's `owner`, `source` and `private`, so that one condition filters any
-- of them from an index alone. Owners and URLs are keyed by hashes, so no row depends on the order
-- in which pages arrived.

CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;

CREATE TABLE owners (id INTEGER PRIMARY KEY, name TEXT NOT NULL) STRICT;

-- The owner and kind of each URL prefix of a source or mirror, when the rows below were written.
CREATE TABLE owner_prefixes (
    prefix TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    kind TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The pages that count in the charts.
CREATE TABLE pages (
    page INTEGER PRIMARY KEY,
    owner INTEGER NOT NULL,
    source INTEGER NOT NULL,            -- 0 for none
    private INTEGER NOT NULL,
    at REAL NOT NULL,
    blog INTEGER NOT NULL,              -- its owner is ranked as a blog
    versions INTEGER NOT NULL,          -- number processed
    fingerprint INTEGER NOT NULL,       -- hash of all inputs of its rows
    target INTEGER NOT NULL             -- key of its URL
) STRICT;
CREATE INDEX pages_of_owner ON pages (owner, blog, at, source, private);
CREATE INDEX private_pages ON pages (page) WHERE private;

-- Pages to reprocess, because a dependency has changed.
CREATE TABLE stale (
    page INTEGER PRIMARY KEY,
    force INTEGER NOT NULL              -- 0 if comparing its fingerprint is enough
) STRICT;

-- URLs that a page depends on besides those it cites: short links, redirects, products, wishlists.
CREATE TABLE dependencies (
    target INTEGER NOT NULL,
    page INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    PRIMARY KEY (target, page)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependencies_of_page ON dependencies (page);

-- The work that a cited page describes, so that its document is unpacked once for each change.
CREATE TABLE described_works (page INTEGER PRIMARY KEY, seq INTEGER, work TEXT) STRICT;

-- One page's link to another owner's page, or to a work. An owner's first is its vote.
CREATE TABLE citations (
    page INTEGER NOT NULL,
    target INTEGER NOT NULL,            -- key of the URL after redirects
    owner INTEGER NOT NULL,
    source INTEGER NOT NULL,
    private INTEGER NOT NULL,
    at REAL NOT NULL,
    until REAL,                         -- when a vote proved to be a blogroll; NULL if no vote
    genre INTEGER NOT NULL,             -- of the target
    fingerprint INTEGER NOT NULL,       -- Target.fingerprint
    work TEXT NOT NULL,                 -- the target's work ID, or ''
    is_index_page INTEGER NOT NULL,     -- the page only lists or repeats posts
    fanout INTEGER NOT NULL,            -- how many links the post cites; 0 on a wishlist
    listlike INTEGER NOT NULL,          -- the page consists mostly of links
    url TEXT NOT NULL,
    anchor TEXT NOT NULL,
    quote TEXT NOT NULL,
    PRIMARY KEY (page, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX citations_by_owner ON citations (target, owner, at);
CREATE INDEX votes_by_target ON citations (target, at, until, genre, owner, source, private)
    WHERE until IS NOT NULL;
CREATE INDEX votes_by_time ON citations (at, until, genre, owner, source, private)
    WHERE until IS NOT NULL;

-- log2 of the sum of 2^(at / half-life) over a target's recent votes, if it has several. Decay
-- never reorders this, so the current chart reads only the top of it.
CREATE TABLE decayed_scores (target INTEGER PRIMARY KEY, genre INTEGER NOT NULL, score REAL NOT NULL) STRICT;
CREATE INDEX decayed_scores_by_genre ON decayed_scores (genre, score);

-- The graph between owners.
CREATE TABLE mentions (
    cited INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    source INTEGER NOT NULL,
    private INTEGER NOT NULL,
    page INTEGER NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (cited, owner, page)
) STRICT, WITHOUT ROWID;
CREATE INDEX mentions_of_page ON mentions (page);

-- Newly written text: a post, an edit, or one headline of a front page.
CREATE TABLE texts (
    page INTEGER NOT NULL,
    owner INTEGER NOT NULL,
    source INTEGER NOT NULL,
    private INTEGER NOT NULL,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    bucket INTEGER NOT NULL,            -- hash of the owner and day, for sampling
    size INTEGER NOT NULL,              -- tokens
    version INTEGER NOT NULL,
    title TEXT NOT NULL,
    passage TEXT,                       -- NULL for the beginning of a new page
    codes BLOB NOT NULL                 -- 32 bits a token
) STRICT;
CREATE INDEX texts_by_time ON texts (kind, at, bucket, size, page, owner, source, private);
CREATE INDEX texts_of_page ON texts (page);

-- Links from blogs to their wishlists.
CREATE TABLE wishlists (
    page INTEGER NOT NULL,
    target INTEGER NOT NULL,
    owner TEXT NOT NULL,
    source INTEGER NOT NULL,
    private INTEGER NOT NULL,
    url TEXT NOT NULL,
    PRIMARY KEY (page, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX wishlists_by_target ON wishlists (target);
CREATE INDEX wishlists_by_url ON wishlists (url);

-- Short links, products and wishlists that may need fetching.
CREATE TABLE fetch_requests (url TEXT PRIMARY KEY, due REAL NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX fetch_requests_by_time ON fetch_requests (due);

-- The pages that can be in a story.
CREATE TABLE story_texts (
    page INTEGER PRIMARY KEY,
    owner INTEGER NOT NULL,
    source INTEGER NOT NULL,
    private INTEGER NOT NULL,
    at REAL NOT NULL,
    is_due INTEGER NOT NULL,            -- the indexer clusters it; otherwise each reader does
    keys BLOB                           -- its heaviest terms and its links; NULL until clustered
) STRICT;
CREATE INDEX story_texts_by_time ON story_texts (at);
CREATE INDEX unclustered_texts ON story_texts (is_due, at) WHERE keys IS NULL;

-- Each story is stored twice: with all pages, and as clustered without the private ones.
CREATE TABLE stories (
    story TEXT NOT NULL,
    is_public INTEGER NOT NULL,
    terms TEXT NOT NULL,                -- JSON array of codes, the strongest first
    cutoff REAL,                        -- its pages after this time are no story by themselves
    PRIMARY KEY (story, is_public)
) STRICT, WITHOUT ROWID;

CREATE TABLE story_pages (
    page INTEGER NOT NULL,
    is_public INTEGER NOT NULL,
    story TEXT NOT NULL,
    owner INTEGER NOT NULL,
    source INTEGER NOT NULL,
    private INTEGER NOT NULL,
    at REAL NOT NULL,
    is_copy INTEGER NOT NULL,
    is_central INTEGER NOT NULL,
    PRIMARY KEY (page, is_public)
) STRICT, WITHOUT ROWID;
CREATE INDEX story_pages_by_time ON story_pages (is_public, at, story, owner, source, private);
CREATE INDEX pages_of_story ON story_pages (story, is_public, at);
CREATE TRIGGER story_text_changed AFTER UPDATE OF at ON story_texts
    BEGIN DELETE FROM story_pages WHERE page = old.page; END;
CREATE TRIGGER story_text_deleted AFTER DELETE ON story_texts
    BEGIN DELETE FROM story_pages WHERE page = old.page; END;

-- Results that are too slow to compute for each request.
CREATE TABLE chart_cache (
    key TEXT PRIMARY KEY,
    at REAL NOT NULL,                   -- the time that it shows
    computed_at REAL NOT NULL,
    is_current INTEGER NOT NULL,        -- it showed the present when it was computed
    is_stale INTEGER NOT NULL,          -- pages that it depends on have been processed since
    mutes INTEGER NOT NULL,             -- hash of the mutes that it applies
    value BLOB NOT NULL
) STRICT;
