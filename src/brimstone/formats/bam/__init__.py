"""BAM records: reading, sorting, writing and indexing them."""
