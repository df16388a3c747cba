"""Data sets: reading, registering, splitting and simulating them."""
