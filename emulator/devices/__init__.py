"""The target boards of a ChipWhisperer: a live core with its clock, UART and trigger pin."""
