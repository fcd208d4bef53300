"""A replay as people read it: report.html, and the lines in the terminal."""
