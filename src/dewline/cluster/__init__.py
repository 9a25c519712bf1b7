"""Spiders and index shards on Ray. Only `driver` imports Ray, in separate processes."""
