"""Count tables, our store, tracks, and sites-by-samples arrays."""
