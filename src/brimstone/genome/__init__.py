"""The packed reference, its cytosines, and intervals."""
