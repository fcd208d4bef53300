"""What a run shows, from one record for each update: findings and map changes. No HTML."""
