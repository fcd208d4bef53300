"""The occupancy grid, its file format, and the fields computed from it."""
