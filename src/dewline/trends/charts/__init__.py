"""Builds charts from the trends database."""
