"""fleet.html."""
