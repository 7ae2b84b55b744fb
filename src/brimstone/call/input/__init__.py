"""A sample's files, opened and checked, and their sorted records cut into windows."""
