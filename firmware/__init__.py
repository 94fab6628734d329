"""The firmware that faultlab ships, and its cached build."""
