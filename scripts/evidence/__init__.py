"""The pages of `docs/evidence/`, each made from what it measures."""
