"""Retention, compaction, cold storage, backup, verification and repair."""
