"""Messages to arrays, the TF buffer, and pairing each scan with odometry at its own time.

Messages may come from rclpy or from rosbags: both have the same field names.
"""
