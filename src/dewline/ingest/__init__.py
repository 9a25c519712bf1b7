"""The write path from a fetch result to rows in the crawl database."""
