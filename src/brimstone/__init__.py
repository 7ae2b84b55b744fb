"""From bisulfite sequencing reads to differentially methylated regions."""
