"""The host and the phones: identify, push, run, pull. Knows no model."""
