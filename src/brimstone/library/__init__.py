"""What kind of library the reads come from, and the evidence for it."""
