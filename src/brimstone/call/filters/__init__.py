"""What is left out. `steps.py` lists the filters in the order in which they run."""
