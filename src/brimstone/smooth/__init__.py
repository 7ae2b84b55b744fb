"""BSmooth's local-likelihood smoothing."""
