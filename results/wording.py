"""Findings in words, for the files that other tools read."""

from pathlib import Path

from .summary import Finding, Summary


def printable(text: str) -> str:
    """Names come from a user's files. A control character in one is written as its escape."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def source_path(finding: Finding) -> Path | None:
    """Relative to the working folder if it lies below that, as code hosts need it."""
    if finding.file is None:
        return None
    path = Path(finding.file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def headline(summary: Summary, finding: Finding) -> str:
    where = finding.function or f"{finding.instructions[0].address:#x}"
    return printable(
        f"{summary.findings_are.capitalize()} faults in {where}: {finding.count:,},"
        f" {summary.origin} on {summary.target}"
    )


def details(finding: Finding) -> list[str]:
    return [
        printable(f"{each.address:#x} {each.text}: {each.count:,} by {' | '.join(each.faults)}")
        for each in finding.instructions
    ]


def coverage(summary: Summary) -> str:
    return f"{summary.faults:,} of {summary.coverage.possible:,} possible faults were tried."


def fails(summary: Summary) -> bool:
    """Whether findings that are not accepted count as failures."""
    return bool(summary.broken) or (
        not summary.expectations and summary.findings_are == "exploitable"
    )
