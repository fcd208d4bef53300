"""The localizer's states and decisions: one Estimate for each scan. Knows no messages or clocks."""
