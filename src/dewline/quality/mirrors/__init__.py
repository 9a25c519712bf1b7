"""Detection of hosts and directories that copy another."""
