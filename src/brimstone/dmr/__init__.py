"""Differentially methylated regions: our caller, BSmooth, ComMet and the Fisher finder."""
