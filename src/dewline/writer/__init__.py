"""The single writer of a collection, and the commands that it executes."""
