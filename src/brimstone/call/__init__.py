"""Alignments to methylation counts."""
