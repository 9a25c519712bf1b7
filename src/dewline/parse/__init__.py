"""Parsers for HTML, documents, feeds, sitemaps and seed lists, without I/O."""
