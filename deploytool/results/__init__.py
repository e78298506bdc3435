"""The stored format, and history."""
