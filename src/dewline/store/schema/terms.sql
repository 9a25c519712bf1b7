-- The access terms that the WARC files record; see store/warc/terms.py.
CREATE TABLE archived_terms (
    target TEXT PRIMARY KEY,            -- a page's URL, or the target of a block
    private INTEGER NOT NULL,
    withheld TEXT,                      -- the reason code, if it may not be shown
    at REAL NOT NULL,                   -- when these terms began
    file INTEGER                        -- the WARC file that has them; NULL until they are written
) STRICT, WITHOUT ROWID;
CREATE INDEX terms_in_file ON archived_terms (file);
