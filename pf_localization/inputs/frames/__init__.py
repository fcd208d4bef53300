"""The TF tree, and which of its frames are the odometry's and the robot's."""
