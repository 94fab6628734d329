"""JUnit XML: a suite for each campaign, with a case for its expectations and for each finding."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from . import wording
from .gate import acceptance_of
from .summary import Summary
from .wording import printable


def write_junit(summaries: Sequence[Summary], path: Path) -> None:
    root = Element("testsuites", name="faultlab")
    root.extend([_suite(summary) for summary in summaries])
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(list(element.iter(tag)))))
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _suite(summary: Summary) -> Element:
    name = printable(summary.campaign)
    suite = Element("testsuite", name=name)
    verdict = SubElement(suite, "testcase", classname=name, name="expectations")
    if summary.broken:
        SubElement(verdict, "failure", message=printable("; ".join(summary.broken)))
    SubElement(verdict, "system-out").text = wording.coverage(summary)
    for finding in summary.findings:
        source, message = wording.source_path(finding), wording.headline(summary, finding)
        place = f"{source}:{finding.line}" if source else hex(finding.instructions[0].address)
        case = SubElement(
            suite, "testcase", classname=name, name=printable(f"{finding.function} {place}")
        )
        if source:
            case.attrib.update(file=printable(str(source)), line=str(finding.line))
        text = "\n".join([message, *wording.details(finding)])
        if accepted := acceptance_of(finding, summary.accepted):
            SubElement(
                case, "skipped", message=printable(f"Accepted: {accepted.reason}")
            ).text = text
        elif wording.fails(summary):
            SubElement(case, "failure", message=message, type=summary.findings_are).text = text
        else:
            SubElement(case, "system-out").text = text
    return suite
