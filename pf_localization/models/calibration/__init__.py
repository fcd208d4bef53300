"""What the drive shows about a lidar and the wheels: clock, sweep, mounting and scales."""
