"""FASTQ, colour reads, BAM records and library types."""
