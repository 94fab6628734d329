"""Resolves a campaign against its firmware, into a job, stimuli, an oracle and an attack."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from ... import targets
from ...analysis.attacks import ATTACKS
from ...analysis.inputs.seeded import random_input
from ...analysis.oracles.output import OutputsEqual
from ...contracts.errors import InputError
from ...contracts.job import Contents, Function, Job, Stimulus, Variable
from ...contracts.roles import Attack, Oracle
from ...emulator.image import elf
from ...emulator.image.cores import CORES
from ...firmware import build
from ..format.reader import CampaignFile
from ..format.schema import Campaign
from ..format.spelling import suggestion
from ..format.values import RANDOM
from . import names


@dataclass(frozen=True)
class Plan:
    target: str
    seed: int
    image: elf.Image
    job: Job
    stimuli: tuple[Stimulus, ...]
    oracle: Oracle | None
    attack: Attack | None
    public: tuple[Variable, ...]


def make_plan(file: CampaignFile, target: str | None, seed: int | None) -> Plan:
    """`target` and `seed` replace the campaign's own."""
    campaign = file.campaign
    target = campaign.target if target is None else target
    seed = campaign.seed if seed is None else seed
    if target not in targets.names():
        raise InputError(f'target "{target}" is unknown.{suggestion(target, targets.names())}')
    image = _image(file, targets.load(target))
    job = _job(campaign, image)
    inputs = _inputs(image, "[inputs]", campaign.inputs, seed)
    setup_inputs = tuple(
        _inputs(image, f"[[setup]] {number} inputs", setup.inputs, seed)
        for number, setup in enumerate(campaign.setup, 1)
    )
    stimuli = tuple(Stimulus(start, seed, inputs, setup_inputs) for start in campaign.call.starts)
    attack = _attack(campaign)
    sizes: Mapping[str, int] = attack.public if attack else {}
    public = tuple(
        _sized(image, "[attack] needs the public variable", name, size)
        for name, size in sizes.items()
    )
    return Plan(target, seed, image, job, stimuli, _oracle(campaign, job), attack, public)


def _image(file: CampaignFile, target: targets.Target) -> elf.Image:
    firmware = file.campaign.firmware
    if firmware.elf is not None:
        return elf.load(file.path.parent / firmware.elf, target)
    if (name := firmware.builtin or "") not in build.SOURCES:
        raise InputError(
            f'[firmware] builtin "{name}" is unknown.{suggestion(name, build.SOURCES)}'
        )
    try:
        return elf.load(build.build(name, target), target)
    except build.BuildError as error:
        raise InputError(str(error)) from error


def _job(campaign: Campaign, image: elf.Image) -> Job:
    call = campaign.call
    entry = names.function(image, "[call] function", call.function)
    ends = tuple(
        Function(name, span.address)
        for name in call.ends
        for span in names.copies(image, "[call] ends", name)
    )
    for end in ends:
        if end.address == entry.address:
            raise InputError(f'[call] ends "{end.name}" is where the call begins.')
        for other in ends:
            if other.address == end.address and call.ends[other.name] != call.ends[end.name]:
                raise InputError(
                    f'[call] ends "{end.name}" and "{other.name}" are both at {end.address:#x}.'
                    " Give them different bodies, so that the compiler keeps them apart."
                )
    _check_headroom(image, call.headroom)
    variables = {span for spans in image.symbols.variables.values() for span in spans}
    return Job(
        chip=image.chip,
        flash=image.flash,
        data=image.data,
        variables=tuple(sorted(filter(image.in_ram, variables))),
        setup=tuple(
            names.function(image, f"[[setup]] {number} function", setup.function)
            for number, setup in enumerate(campaign.setup, 1)
        ),
        entry=entry,
        outputs=tuple(names.variable(image, "[call] outputs", name) for name in call.outputs),
        ends=ends,
        headroom=call.headroom,
        budget=call.budget,
    )


def _check_headroom(image: elf.Image, headroom: int) -> None:
    if CORES[image.chip.core].family == "arm" and headroom % 8:
        raise InputError("[call] headroom must be a multiple of 8, as the stack is aligned so.")
    start, size = image.chip.ram[0]
    used = max(
        (at + len(data) - start for at, data in image.data if 0 <= at - start < size), default=0
    )
    if headroom and headroom > size - used - 8:
        raise InputError(f"[call] headroom leaves no stack: {size - used:,} bytes of RAM are free.")


def _sized(image: elf.Image, place: str, name: str, size: int) -> Variable:
    found = names.variable(image, place, name)
    if found.span.size != size:
        raise InputError(
            f'{place} "{name}" has the wrong length: {size} bytes, where the variable in'
            f" {image.name} has {found.span.size}."
        )
    return found


def _inputs(
    image: elf.Image, place: str, values: Mapping[str, str], seed: int
) -> tuple[Contents, ...]:
    def contents(name: str, value: str) -> Contents:
        if value == RANDOM:
            address, size = names.variable(image, place, name).span
            return Contents(address, random_input(seed, place, name, size))
        data = bytes.fromhex(value)
        return Contents(_sized(image, place, name, len(data)).span.address, data)

    return tuple(sorted(contents(name, value) for name, value in values.items()))


def _oracle(campaign: Campaign, job: Job) -> Oracle | None:
    if campaign.oracle is None:
        return None
    sizes = {name: span.size for name, span in job.outputs}
    offsets = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    values = {name: bytes.fromhex(value) for name, value in campaign.oracle.exploitable.items()}
    for name, value in values.items():
        never = f'[oracle] exploitable "{name}" can never match'
        if name not in sizes:
            raise InputError(f"{never}: it is not among [call] outputs.{suggestion(name, sizes)}")
        if len(value) != sizes[name]:
            raise InputError(
                f"{never}: its length is {len(value)} bytes, and the output's {sizes[name]}."
            )
    return OutputsEqual([(offsets[name], value) for name, value in values.items()])


def _attack(campaign: Campaign) -> Attack | None:
    if campaign.attack is None:
        return None
    if (name := campaign.attack.name) not in ATTACKS:
        raise InputError(f'[attack] name "{name}" is unknown.{suggestion(name, ATTACKS)}')
    return ATTACKS[name]
