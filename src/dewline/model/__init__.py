"""Data types shared by every layer: pages, documents, reason codes, messages and settings."""
