"""WARC records and files, on disk and in object storage."""
