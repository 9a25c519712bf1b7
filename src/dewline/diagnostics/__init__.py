"""Checks of the crawler's configuration and public identity."""
