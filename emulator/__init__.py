"""Loads firmware and runs it, with faults. Knows no scheme."""
