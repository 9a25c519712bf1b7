"""Stateless worker processes that fetch and parse leased URLs."""
