"""Separates main content from boilerplate."""
