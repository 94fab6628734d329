"""The account of a staged oracle: what each shard stores of it, and their sum."""

from collections import Counter
from collections.abc import Iterable

from .summary import Stages

SCREENED, TESTED, UNDECIDED = "screened", "tested", "undecided"
"""The `oracle` column of a fault that no probe has convicted."""

_STIMULUS = "stimulus "


def work_counts(screening_runs: int, testing_runs: int, stimuli: Iterable[str]) -> Counter[str]:
    """Each stimulus has a key of its own, so that it counts once however many shards use it."""
    counts = Counter(_STIMULUS + name for name in stimuli)
    counts.update(screening_runs=screening_runs, testing_runs=testing_runs)
    return counts


def stages_of(counts: Counter[str], words: Counter[str], budget: int | None) -> Stages:
    """From the sums of the shards' counts, and of their `oracle` columns."""
    return Stages(
        stimuli=sum(key.startswith(_STIMULUS) for key in counts),
        screening_runs=counts["screening_runs"],
        testing_runs=counts["testing_runs"],
        budget=budget,
        only_screened=words[SCREENED],
        tested=words[TESTED],
        undecided=words[UNDECIDED],
        exploitable={
            word: count
            for word, count in sorted(words.items())
            if word not in (SCREENED, TESTED, UNDECIDED)
        },
    )
