"""A simulated robot with exact ground truth. It shares no model with the localizer."""
