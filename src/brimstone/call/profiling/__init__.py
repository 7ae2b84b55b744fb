"""The first pass: a step for each decision of the profile. `first_pass.py` lists them."""
