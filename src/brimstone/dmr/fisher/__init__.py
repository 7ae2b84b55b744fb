"""The Fisher finder (after Lister 2009): an exact test at each site, then a rule for regions."""
