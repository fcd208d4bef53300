"""Drives drawn at random: a building, what has changed in it, a robot and its faults."""
