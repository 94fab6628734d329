"""A firmware build: its bytes, symbols and source lines, and the state in which a call starts."""
