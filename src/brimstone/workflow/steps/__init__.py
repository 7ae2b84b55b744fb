"""What each step of a run does, in the order that they run."""
