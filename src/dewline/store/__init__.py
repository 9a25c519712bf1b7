"""The crawl database in SQLite, and the WARC files that it refers to."""
