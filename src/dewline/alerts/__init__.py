"""Incidents, saved searches and digests, and their delivery."""
