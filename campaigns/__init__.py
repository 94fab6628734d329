"""Campaigns: their format, the runner, and the built-in ones."""
