"""Change detection and revisit scheduling."""
