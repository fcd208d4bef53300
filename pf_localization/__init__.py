"""A 2D lidar particle-filter localizer for ROS 2. See docs/architecture.md for the layers."""
