"""ComMet's hidden Markov model for DMRs (Saito, Tsuji and Mituyama 2014)."""
