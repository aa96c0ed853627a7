"""PD-1 in liver cancer, from maps of ultrasound RF data."""
