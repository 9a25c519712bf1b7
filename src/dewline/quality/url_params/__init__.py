"""Learning which URL parameters do not affect content."""
