-- Media type and language of each page, so that counting does not unpack documents.
CREATE TABLE traits (page INTEGER PRIMARY KEY, type TEXT NOT NULL, language TEXT NOT NULL) STRICT;

-- Each indexed page as it was last counted in `census` and `growth`.
CREATE TABLE counted (
    page INTEGER PRIMARY KEY,
    host INTEGER NOT NULL,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    language TEXT NOT NULL,
    private INTEGER NOT NULL,
    day INTEGER NOT NULL                -- when it was first seen, since 1970
) STRICT;

CREATE TABLE census (
    host INTEGER NOT NULL,
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    language TEXT NOT NULL,
    private INTEGER NOT NULL,
    documents INTEGER NOT NULL,
    since INTEGER NOT NULL,             -- the earliest day among them
    PRIMARY KEY (host, kind, type, language, private)
) STRICT, WITHOUT ROWID;

CREATE TABLE growth (
    day INTEGER NOT NULL,
    kind TEXT NOT NULL,
    private INTEGER NOT NULL,
    documents INTEGER NOT NULL,
    PRIMARY KEY (day, kind, private)
) STRICT, WITHOUT ROWID;

-- The kind that a host's pages voted for, which its unclassified pages inherit.
CREATE TABLE site_kinds (host INTEGER PRIMARY KEY, kind TEXT NOT NULL) STRICT;
