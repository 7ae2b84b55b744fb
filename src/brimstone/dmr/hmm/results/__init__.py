"""What the fitted model gives: regions, given regions, single sites, and the study as a whole."""
