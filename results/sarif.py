"""SARIF 2.1.0: one run, with a result for each finding and for each broken expectation."""

import importlib.metadata
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from . import wording
from .gate import acceptance_of
from .summary import Finding, Summary

_RULES = {
    "exploitable": "A fault here is exploitable",
    "corrupted": "A fault here corrupts an output",
    "expectation": "An expectation of the campaign is broken",
}


def write_sarif(summaries: Sequence[Summary], path: Path) -> None:
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()]
    driver = {"name": "faultlab", "version": importlib.metadata.version("faultlab"), "rules": rules}
    run = {
        "tool": {"driver": driver},
        "results": [result for summary in summaries for result in _results(summary)],
        "properties": {"coverage": {each.campaign: wording.coverage(each) for each in summaries}},
    }
    path.write_text(json.dumps({"version": "2.1.0", "runs": [run]}, indent=2), encoding="utf-8")


def _message(*lines: str) -> dict[str, str]:
    """SARIF takes brackets for links, and braces for placeholders."""
    text = re.sub(r"([\\\[\]])", r"\\\1", "\n".join(map(wording.printable, lines)))
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(summary: Summary, finding: Finding) -> dict[str, object]:
    source = wording.source_path(finding) or Path(summary.firmware)
    uri = source.as_uri() if source.is_absolute() else quote(source.as_posix())
    region = {"region": {"startLine": finding.line}} if finding.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}


def _results(summary: Summary) -> Iterator[dict[str, object]]:
    for finding in summary.findings:
        accepted = acceptance_of(finding, summary.accepted)
        headline = f"{summary.campaign}: {wording.headline(summary, finding)}"
        yield {
            "ruleId": summary.findings_are,
            "level": "error" if wording.fails(summary) and not accepted else "note",
            "message": _message(headline, *wording.details(finding)),
            "locations": [_location(summary, finding)],
            "suppressions": [{"kind": "external", "justification": accepted.reason}]
            if accepted
            else [],
        }
    for expectation in summary.broken:
        artifact = {"artifactLocation": {"uri": quote(summary.firmware)}}
        yield {
            "ruleId": "expectation",
            "level": "error",
            "message": _message(f"{summary.campaign}: {expectation}"),
            "locations": [{"physicalLocation": artifact}],
        }
