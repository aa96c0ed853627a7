"""Response of lung cancer to anti-PD-1 treatment, from robust CT features."""
