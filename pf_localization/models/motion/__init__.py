"""How the robot moved: by its wheels, and by its scans against the local map."""
