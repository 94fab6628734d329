"""The subcommands and their arguments."""

import importlib.metadata
import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from .. import targets
from ..campaigns.format.reader import builtin_names, find
from ..campaigns.format.schema import Campaign
from ..campaigns.runner.options import Options
from ..campaigns.runner.schedule import schedule
from ..campaigns.starter.write import write_starter
from ..contracts.errors import InputError
from ..results.export import write_csv
from ..results.store import Store
from . import terminal
from .verdict import print_summary

_EXPECTATION_BROKEN, _INTERRUPTED = 1, 130

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("faultlab", importlib.metadata.version("faultlab"))
        raise typer.Exit


@app.callback()
def faultlab(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Inject faults into microcontroller firmware, and judge what they do."""


@app.command()
def run(
    campaigns: Annotated[
        list[str], typer.Argument(metavar="CAMPAIGN...", help="Campaign files or built-in names.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The results folder. A stopped run resumes in it."),
    ] = None,
    target: Annotated[str | None, typer.Option(help="Replaces the campaign's chip.")] = None,
    firmware: Annotated[
        Path | None, typer.Option(metavar="ELF", help="Replaces the campaign's firmware.")
    ] = None,
    engine: Annotated[
        str | None, typer.Option(metavar="fast|reference", help="The default is fast.")
    ] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Fault only steps 0, N, 2N, ...")] = 1,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Cores to use. The default is all.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Replaces the campaign's seed.")
    ] = None,
) -> None:
    """Run campaigns.

    Exit status: 0 every expectation met, 1 one broken, 2 bad input, 3 an internal error.
    """
    broken = False
    try:
        for prepared, folder in schedule(
            campaigns, out, Options(target, engine, every, jobs, seed), firmware
        ):
            with terminal.progress(prepared.file.name, prepared.manifest.faults) as progress:
                summary = prepared.execute(folder, progress)
            print_summary(summary, folder)
            broken |= bool(summary.broken)
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes the run.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    raise typer.Exit(_EXPECTATION_BROKEN if broken else 0)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    csv: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
) -> None:
    """Write a run's results as CSV, with a row for each fault."""
    write_csv(Store.open(folder), csv)


@app.command()
def init(
    firmware: Annotated[Path, typer.Argument(metavar="FIRMWARE.elf")],
    function: Annotated[str | None, typer.Option(help="The function to call.")] = None,
    target: Annotated[str | None, typer.Option(help="A built-in chip, or a chip file.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The default is FIRMWARE.toml.")
    ] = None,
) -> None:
    """Write a first campaign for a firmware, sampled to finish in about a minute."""
    path = out or Path(f"{firmware.stem}.toml")
    if problem := write_starter(firmware, path, target, function):
        raise InputError(f"{path} is written, but it needs your help: {problem}")
    terminal.say(f"{path} is written. Read it through, then: faultlab run {shlex.quote(str(path))}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a campaign file, for editors."""
    print(json.dumps(Campaign.model_json_schema(), indent=2))


@app.command("list")
def list_builtins() -> None:
    """List the targets and the built-in campaigns."""
    chips = {
        chip.name: f"{chip.description}: {chip.core}, {chip.flash.size // 1024} KiB of flash,"
        f" {sum(ram.size for ram in chip.ram) // 1024} KiB of RAM"
        for chip in map(targets.load, targets.names())
    }
    terminal.print_list("Targets", chips)
    campaigns = {name: find(name)[0].campaign.description for name in builtin_names()}
    terminal.print_list("Built-in campaigns", campaigns)
