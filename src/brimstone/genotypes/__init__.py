"""Genotypes from converted reads, and what they tell: donors, mixtures and variants near DMRs."""
