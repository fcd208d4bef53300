"""How a process talks to rclpy. Nothing here knows about localization."""
