"""Read access to stored copies, versions and diffs."""
