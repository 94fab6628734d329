"""Runs a job on a glitch bench: a ChipWhisperer with a target board, real or virtual."""
