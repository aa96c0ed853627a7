"""PD-L1 in bladder cancer, from three-phase CT, by an attention CNN."""
