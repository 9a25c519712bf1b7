"""Child processes and framed messages between them."""
