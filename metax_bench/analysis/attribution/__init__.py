"""From what the probes saved to what is established of who answered."""
