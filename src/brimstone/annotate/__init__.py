"""DMRs set against genes, CpG islands, expression and peaks."""
