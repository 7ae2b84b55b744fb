"""From mapped reads to BAM records, which are the same for every aligner."""
