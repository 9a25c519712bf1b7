"""The URL server: it leases due URLs to spiders, and passes their results to ingest."""
