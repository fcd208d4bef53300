"""Other particle filters, timed on the same inputs as ours."""
