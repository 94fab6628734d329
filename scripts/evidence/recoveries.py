"""How often the attack of a built-in campaign succeeds."""

import gc
import sys
import tempfile
from collections.abc import Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The folders have their package's name only once installed.
    from ... import api
    from ...campaigns.format.reader import find
else:
    from faultlab import api
    from faultlab.campaigns.format.reader import find

SEEDS, FEW_SEEDS = 20, 3


@dataclass(frozen=True)
class Rate:
    successes: int
    runs: Sequence[int]
    """For each seed."""
    broken: Sequence[str]


@dataclass(frozen=True)
class Recoveries:
    description: str
    secret: str | None
    rates: Sequence[Rate]
    """For each target."""


def measure(group: str, targets: Sequence[str], slow: Collection[str]) -> dict[str, Recoveries]:
    """For each campaign of the group that has an attack.

    One that is slow, or that expects to fail, gets only a few seeds.
    """
    found: dict[str, Recoveries] = {}
    with ProcessPoolExecutor() as pool:
        for file in find(group):
            name, campaign = file.name, file.campaign
            if campaign.attack is not None:
                print(name, file=sys.stderr)
                seeds = SEEDS if campaign.expect.recovered and name not in slow else FEW_SEEDS
                rates = [pool.submit(_rate, name, target, seeds) for target in targets]
                found[name] = Recoveries(
                    campaign.description, campaign.attack.secret, [rate.result() for rate in rates]
                )
    return found


def _rate(name: str, target: str, seeds: int) -> Rate:
    successes, runs, broken = 0, list[int](), list[str]()
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            summary = api.run(name, target=target, seed=seed, jobs=1, out=folder).summary
        successes += summary["recovery"]["value"] is not None
        runs.append(summary["recovery"]["runs"])
        broken += (f"{name} on {target}, seed {seed}: {each}" for each in summary["broken"])
        gc.collect()  # A run's recordings are large, and in cycles.
    return Rate(successes, runs, broken)
