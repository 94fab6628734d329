"""Writes a first campaign for a firmware, for `faultlab init`."""
