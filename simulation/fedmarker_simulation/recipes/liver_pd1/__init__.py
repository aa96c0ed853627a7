"""PD-1 in liver cancer, from portal-phase CT, by ResTransNet."""
