"""Reads to alignments: trimming, our aligner, and the papers' aligners."""
