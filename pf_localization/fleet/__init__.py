"""Many bags at once: their reports and an overview, or an updated map."""
