"""Each folder imports only what `docs/architecture.md` allows it."""

import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BELOW_HARDWARE = {"contracts", "targets", "emulator"}
BELOW_CAMPAIGNS = BELOW_HARDWARE | {"firmware", "hardware", "analysis", "results"}
ALLOWED = {
    "contracts": set(),
    "targets": set(),
    "firmware": {"targets"},
    "emulator": {"contracts", "targets"},
    "hardware": BELOW_HARDWARE,
    "analysis": {"contracts"},
    "results": {"contracts"},
    "campaigns": BELOW_CAMPAIGNS,
    "api": BELOW_CAMPAIGNS | {"campaigns"},
    "cli": BELOW_CAMPAIGNS | {"campaigns", "api"},
}


def imported_folders(path, source):
    package = ["faultlab", *path.parent.parts]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            modules = [[*base, alias.name] for alias in node.names]
        else:
            continue
        yield from (parts[1] for parts in modules if parts[0] == "faultlab" and parts[1:])


@pytest.mark.parametrize("folder", ALLOWED)
def test_folder_imports_only_those_below_it(folder):
    for path in (ROOT / folder).rglob("*.py"):
        found = set(imported_folders(path.relative_to(ROOT), path.read_text(encoding="utf-8")))
        assert found <= ALLOWED[folder] | {folder}, path


def test_every_form_of_import_is_seen():
    source = "from ... import cli\nfrom ...api.x import y\nimport faultlab.results\nfrom . import z"
    found = imported_folders(Path("emulator/image/elf.py"), source)
    assert set(found) == {"cli", "api", "results", "emulator"}


def test_every_installed_folder_has_a_rule():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert set(project["tool"]["setuptools"]["package-dir"].values()) == set(ALLOWED)
