"""Localizing a recording without ROS. `run.replay` is the entry; `bag.Bag` reads the messages."""
