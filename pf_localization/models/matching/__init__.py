"""Finding the poses near a guess at which a scan fits the map."""
