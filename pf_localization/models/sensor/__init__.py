"""How a scan fits the map at a pose."""
