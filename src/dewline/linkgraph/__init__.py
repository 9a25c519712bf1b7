"""The link graph and the scores computed from it."""
