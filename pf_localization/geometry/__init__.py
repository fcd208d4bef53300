"""Rigid motions in the plane and in space."""
