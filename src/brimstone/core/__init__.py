"""Errors, kernels, workers, progress and safe files."""
