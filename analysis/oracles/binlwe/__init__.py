"""Oracles for any single fault of Ring-BinLWE. `docs/oracles.md` describes them."""
