"""How the site differs from its map: from scans to views, sightings, changes and a new map."""
