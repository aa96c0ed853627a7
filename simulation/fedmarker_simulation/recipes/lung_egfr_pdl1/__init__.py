"""EGFR and PD-L1 status in lung cancer, from a multitask network, radiomics and the record."""
