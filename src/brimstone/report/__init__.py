"""The HTML page, and its exports for other programs."""
