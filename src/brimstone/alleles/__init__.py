"""Allele-specific methylation in one sample."""
