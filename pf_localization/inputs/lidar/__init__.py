"""From a lidar's message to a scan: reading it, pairing it with odometry, and de-skewing it."""
