"""The sample sheet, the design, and the folder of results."""
