"""The HTTP client: one request and its response, within size and time limits."""
