"""A small set of fictional sites, served on loopback and crawled by the real crawler."""
