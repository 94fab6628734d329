"""The nearest right name for a wrong one."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 12


def suggestion(wrong: str, right: Iterable[str]) -> str:
    """A sentence to append, with a space before it. Empty if there is nothing useful to say."""
    by_folded = {name.casefold(): name for name in sorted(right)}
    if nearest := difflib.get_close_matches(wrong.casefold(), by_folded, n=1):
        return f' Did you mean "{by_folded[nearest[0]]}"?'
    if 0 < len(by_folded) <= _MOST_LISTED:
        return f" Choose from: {', '.join(by_folded.values())}."
    return ""
