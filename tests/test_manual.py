"""The README and the tutorial work as written, and the manual's references lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from markdown_it import MarkdownIt

from faultlab import api
from faultlab.cli.commands import app
from tests.support.build import CASES
from tests.support.campaigns import command

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def run(line, capsys):
    words = shlex.split(line)
    if words[0] == "faultlab":
        finished = command(capsys, *words[1:])
        return finished.status, finished.out + finished.err
    result = subprocess.run(words, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def follow(page, capsys, *, exactly):
    """Writes each file and runs each command. If not `exactly`, only verdicts must be as shown."""
    unseen_status = 0
    for block in (token for token in tokens(page) if token.type == "fence" and token.info):
        if block.info != "console":
            Path(block.content.split()[1]).write_text(block.content)
            continue
        for part in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
            line, *shown = part.splitlines()
            if line == "echo $?":
                assert shown == [str(unseen_status)]
                unseen_status = 0
                continue
            assert unseen_status == 0
            unseen_status, printed = run(line, capsys)
            assert unseen_status in (0, 1), printed
            if not exactly:
                shown = [re.match(r"\D*", each)[0] for each in shown if each.startswith("Verdict")]
            assert [each for each in shown if each != "..." and each not in printed] == [], printed
    assert unseen_status == 0
    assert "Call stack" in Path("report.html").read_text(encoding="utf-8")


def test_tutorial_finds_fixes_and_gates_a_bypass(capsys):
    version = subprocess.check_output(["arm-none-eabi-gcc", "-dumpversion"], text=True)
    follow(ROOT / "docs/tutorial.md", capsys, exactly=version.startswith("12.2"))


def test_readme_takes_an_elf_file_to_a_report(capsys):
    shutil.copyfile(CASES / "pin-stm32f071.elf", "firmware.elf")
    follow(ROOT / "README.md", capsys, exactly=True)


def test_demo_recovers_the_key_and_ends_by_naming_its_report():
    installed = ["--assume-old=setup", f"BIN={Path(sys.executable).parent}"]
    make = ["make", "--no-print-directory", "-f", ROOT / "Makefile", *installed, "demo"]
    printed = subprocess.run(make, capture_output=True, text=True, check=True).stdout
    assert 'recovered "sk"' in printed
    assert "BROKEN" in Path(printed.split()[-1]).read_text(encoding="utf-8")


def anchors(page):
    found = tokens(page)
    titles = [found[k + 1].content for k, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    spans = (span for token in tokens(page) for span in token.children or ())
    for link in filter(None, (span.attrs.get("href") or span.attrs.get("src") for span in spans)):
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            goal = page.parent / name if name else page
            assert goal.exists() and (not anchor or anchor in anchors(goal)), link


def test_files_that_the_architecture_names_exist():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/.]+)`", text)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_every_command_option_and_public_name_is_in_the_manual():
    manual = " ".join(page.read_text(encoding="utf-8") for page in PAGES)
    wanted = [f"api.{name}" for name in api.__all__]
    for name, each in typer.main.get_command(app).commands.items():
        wanted += [f"faultlab {name}", *(o for p in each.params for o in p.opts if o[:2] == "--")]
    assert [word for word in wanted if word not in manual] == []
