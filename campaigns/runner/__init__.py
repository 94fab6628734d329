"""Turns a campaign into a job, runs its faults, judges them and stores the rows."""
