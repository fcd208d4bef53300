"""What the node publishes, one subject to a file."""
