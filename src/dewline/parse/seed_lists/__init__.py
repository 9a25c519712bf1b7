"""Parsers for lists of sources."""
