"""Every figure, and the HTML page."""
