"""Status, explanations and reports, read from the crawl database."""
