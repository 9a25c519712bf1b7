"""Groups the articles and posts about one event into a story."""
