-- Pages whose last response had nothing in common with their last good copy.
CREATE TABLE anomalies (
    page INTEGER PRIMARY KEY,
    host INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,       -- of the response; equal for one error page at any URL
    good_fingerprint INTEGER NOT NULL,  -- of the last good copy
    good_version INTEGER NOT NULL,
    description TEXT NOT NULL,
    since REAL NOT NULL,
    is_home_page INTEGER NOT NULL,
    is_held INTEGER NOT NULL            -- 0 once the response has been accepted
) STRICT;
CREATE INDEX anomalies_by_fingerprint ON anomalies (host, fingerprint, good_fingerprint);
CREATE INDEX home_page_anomalies ON anomalies (host, fingerprint) WHERE is_home_page;
CREATE INDEX accepted_anomalies ON anomalies (host, fingerprint, since) WHERE NOT is_held;
