"""Import of WARC and JSON Lines files."""
