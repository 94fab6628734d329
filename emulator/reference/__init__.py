"""The reference engine: Unicorn and simavr, each in a helper process built from `native/`."""
