"""Tests and attacks on time and power. They take traces from any source."""
