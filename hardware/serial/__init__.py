"""What the host says to a firmware, and how."""
