"""Takes a campaign to a bench: `run --bench`, `calibrate` and `replay`."""
