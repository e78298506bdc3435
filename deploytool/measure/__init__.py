"""Scheduling, layer attribution, statistics and gates."""
