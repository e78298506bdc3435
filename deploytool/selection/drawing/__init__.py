"""Imitation screens, drawn with exact masks: far more variety than capture can give in the same time."""
