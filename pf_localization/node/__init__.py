"""The ROS 2 front end: the only layer that imports ROS."""
