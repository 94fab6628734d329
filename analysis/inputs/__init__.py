"""Makers of input values."""
