"""Measures of each sample, and findings about them. Nothing here draws."""
