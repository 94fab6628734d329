"""Attacks on Ring-BinLWE. `docs/attacks.md` describes them."""
