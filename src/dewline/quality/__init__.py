"""Detection of traps, soft 404s, redundant URL parameters and mirrors."""
