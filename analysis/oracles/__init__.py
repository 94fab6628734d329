"""Judges of whether a fault is exploitable."""
