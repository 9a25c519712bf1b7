"""Runs a page's scripts in Chromium. The browser has no network: the caller serves its requests."""
