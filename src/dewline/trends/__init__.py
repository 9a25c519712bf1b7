"""What the sources are talking about. `update` writes the tables, and `reader` builds charts."""
