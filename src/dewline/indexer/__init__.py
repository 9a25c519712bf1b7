"""The process that feeds the change log to the index, link graph and trends."""
