"""Counts outcomes and groups findings, one shard at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..contracts.observations import Outcome
from .store import cross_checked
from .summary import FaultedInstruction, Finding, FindingsAre

_Line = tuple[str | None, str | None, int | None]
_KEYS = ["function", "file", "line", "address", "model", "target"]


class Tally:
    def __init__(self, findings_are: FindingsAre) -> None:
        self.findings_are: FindingsAre = findings_are
        self.outcomes = Counter({outcome.name.lower(): 0 for outcome in Outcome})
        self.cross_checked = 0
        self._groups: defaultdict[_Line, defaultdict[int, list[dict[str, Any]]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, shard: pa.Table) -> None:
        self.cross_checked += cross_checked(shard)
        for row in shard.group_by("outcome").aggregate([("step", "count")]).to_pylist():
            self.outcomes[row["outcome"]] += row["step_count"]
        found = shard.select([*_KEYS, "step", "outcome"]).filter(
            pc.field("outcome") == self.findings_are
        )
        for row in (
            found.group_by(_KEYS).aggregate([("step", "count"), ("step", "min")]).to_pylist()
        ):
            self._groups[row["function"], row["file"], row["line"]][row["address"]].append(row)

    def findings(
        self,
        disassemble: Callable[[Collection[int]], Mapping[int, str]],
        source: Callable[[str, int], str | None],
    ) -> list[Finding]:
        """The line with the most comes first."""
        texts = disassemble({address for line in self._groups.values() for address in line})
        findings: list[Finding] = []
        for (function, file, line), by_address in self._groups.items():
            instructions = [
                _instruction(address, texts[address], by_address[address])
                for address in sorted(by_address)
            ]
            finding = Finding(
                function=function,
                file=file,
                line=line,
                source=source(file, line) if file and line else None,
                count=sum(instruction.count for instruction in instructions),
                instructions=instructions,
            )
            findings.append(finding)
        return sorted(findings, key=lambda found: (-found.count, found.instructions[0].address))


def _instruction(address: int, text: str, rows: list[dict[str, Any]]) -> FaultedInstruction:
    return FaultedInstruction(
        address=address,
        text=text,
        count=sum(row["step_count"] for row in rows),
        first_step=min(row["step_min"] for row in rows),
        faults=sorted({f"{row['model']} {row['target'] or ''}".strip() for row in rows}),
    )
