"""The experiments of Hansen et al. (2012, BSmooth) and Saito et al. (2014, Bisulfighter)."""
