"""report.html: a `Recording` of the run, the findings drawn from it, and the page."""
