"""The `faultlab` command: arguments and printing only."""
