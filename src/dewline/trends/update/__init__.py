"""Updates the trends database from the change log."""
