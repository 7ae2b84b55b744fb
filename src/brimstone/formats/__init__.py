"""Other programs' files: reads, alignments, sheets, intervals and genes."""
