"""Looks at finished runs again, from nothing but their results folders."""
