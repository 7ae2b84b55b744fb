"""The two papers' aligners that are programs of their own: Bowtie 2 and LAST."""
