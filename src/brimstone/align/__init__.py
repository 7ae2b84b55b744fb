"""Reads to alignments: our aligner, and the papers' aligners."""
