"""Rewrites generator-specific markup as plain HTML, before text or Markdown is rendered."""
