"""Export as JSON Lines or as a directory of files."""
