"""URL normalization and URL patterns."""
