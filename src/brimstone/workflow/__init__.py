"""A whole study from its sample sheet: steps, resuming, threads or Dask."""
