"""Stored results: the folder, its rows and summary, the gate, and exports."""
