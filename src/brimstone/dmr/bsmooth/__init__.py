"""BSmooth's DMRs and blocks (Hansen, Langmead and Irizarry 2012)."""
