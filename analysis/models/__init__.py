"""The schemes on the host, as plainly as they can be written."""
