"""Merman (Hansen 2012): ungapped alignment of nucleotide and SOLiD colour reads."""
