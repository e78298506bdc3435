"""Draw stored results for people and for other programs."""
