"""Detection of unbounded URL spaces."""
