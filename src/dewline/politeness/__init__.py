"""robots.txt, page directives, crawl delays and the IP address policy, without I/O."""
