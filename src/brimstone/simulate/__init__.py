"""Genomes, reads and counts with their truth."""
