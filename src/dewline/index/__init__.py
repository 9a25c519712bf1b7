"""The full-text and vector indexes, which consume the change log."""
