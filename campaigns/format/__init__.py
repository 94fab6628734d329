"""Campaign files: what they may say, and how they are found and read."""
