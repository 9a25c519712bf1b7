"""What runs in Ray's driver processes, and on the nodes."""
