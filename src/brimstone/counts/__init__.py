"""Counts of methylated and unmethylated calls: our store, and a cohort of stores."""
