"""Detection of error pages that are served with status 200."""
