"""Parameter maps of ultrasound RF frames, and their texture."""
