"""The failures that have an exit status of their own."""


class InputError(Exception):
    """Bad input or a missing tool. The message names the place, the cause and the way out."""


class EngineError(Exception):
    """An engine failed or the two disagree: a bug in faultlab, and no verdict on the firmware."""
