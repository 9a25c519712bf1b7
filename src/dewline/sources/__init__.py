"""Seed lists, and the commands that manage sources."""
