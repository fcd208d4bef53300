"""Motion, sensor, proposal, scan matching and search, each with its kernels. Knows no messages."""
