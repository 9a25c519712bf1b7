"""The web UI and the HTTP API. `process` runs them in a child process."""
