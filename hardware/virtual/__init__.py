"""A scope and a board that exist only in software, below the unmodified library.

Nothing outside this folder may know its figures: a driver must find them as on real hardware.
"""
