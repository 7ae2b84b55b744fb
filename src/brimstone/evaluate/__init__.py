"""Scores of any tool's alignments, levels and DMRs against a known truth."""
