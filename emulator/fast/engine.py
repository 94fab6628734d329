"""Runs a job on the Rust core, and passes unsupported runs to a fallback engine."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...contracts.faults import Faults
from ...contracts.job import Job
from ...contracts.leakage import STEP, Probe, Traces, Watched
from ...contracts.observations import LANDING, RUN, End, Shortcut
from .. import wire
from ..arch import architecture_of
from ..engine import Engine, GoldenRun, RecordedCall, Report, Swept
from ..image.start import Start
from ..shadow import with_secret_of
from . import _core  # pyright: ignore[reportMissingModuleSource]

_NEEDS_FALLBACK = max(End) + 1
"""The `end` value of a run that the Rust core does not support."""

Lanes = Literal["automatic", "compiled", "interpreted"]
"""When the masked lanes are used. The last two, which are for tests, send every fault there."""


class FastEngine:
    def __init__(
        self, job: Job, threads: int, fallback: Engine, lanes: Lanes = "automatic"
    ) -> None:
        chip, self._fallback = job.chip, fallback
        self._core = _core.FastCore(
            {
                "core": architecture_of(chip.core).decoder_profile(chip.features),
                "flash": job.flash,
                "flash_starts": chip.flash_starts,
                "ram": chip.ram,
                "ram_aliases": chip.ram_aliases,
                "io": chip.io,
                "devices": [(span.address, span.size, value) for span, value in chip.devices],
                "aes_accelerator": chip.aes_accelerator,
                "settings": chip.settings,
                "peripheral_space": chip.peripheral_space,
                "bit_band_aliases": chip.bit_band_aliases,
                "flash_controller": chip.flash_controller,
                "flash_starts_unlocked": wire.flash_starts_unlocked(job),
                "writable_flash": chip.writable_flash,
                "flash_model": wire.flash_model(chip),
                "register_words": wire.register_words(chip),
                "undescribed_io": chip.undescribed_io,
                "stubs": wire.stubs(job),
                "return_address": architecture_of(chip.core).return_address(job),
                "ends": wire.ends(job),
                "outputs": [output.span for output in job.outputs],
                "result": job.result,
                "variables": job.variables,
                "vectors": job.vectors,
                "identity": (architecture_of(chip.core).profile.cpuid, chip.priority_bits),
                "trustzone": chip.trustzone,
                "watchdog": job.watchdog,
                "interrupts": job.interrupts,
            },
            threads,
            lanes,
        )

    def call(self, start: Start, budget: int) -> RecordedCall:
        peripherals = start.noise, (start.system, start.tested)
        recording = _core.FastCall(
            self._core,
            start.registers,
            start.ram,
            start.rng_stream,
            peripherals,
            start.inputs,
            budget,
        )
        return _Call(recording, cache(partial(self._fallback.call, start, budget)))

    def watch(self, start: Start, budget: int, shadow: bytes = b"") -> Watched:
        own = self.watch_without_fallback(start, budget, shadow)
        if own.run["end"] != _NEEDS_FALLBACK:
            return own
        other = self._fallback.watch(start, budget, shadow)
        # If only the power model was unsupported, the fast engine's secret flags are still valid.
        return with_secret_of(other, own) or other

    def watch_without_fallback(self, start: Start, budget: int, shadow: bytes) -> Watched:
        """Record the steps up to the first one that needs the reference engine."""
        record, steps, after = _core.steps(self._core, _initial_state(start), shadow, budget)
        return Watched(np.frombuffer(record, RUN)[0], np.frombuffer(steps, STEP), after)

    def power(self, starts: Sequence[Start], budget: int, probe: Probe) -> Traces:
        steps, distance = (probe.skip, probe.length), probe.leakage == "distance"
        records, samples = _core.power(
            self._core, list(map(_initial_state, starts)), probe.site, steps, distance, budget
        )
        runs = np.frombuffer(records, RUN)
        if np.any(runs["end"] == _NEEDS_FALLBACK):
            return self._fallback.power(starts, budget, probe)
        return Traces(runs, np.frombuffer(samples, np.int16).reshape(len(starts), probe.length))


def _initial_state(start: Start) -> tuple[Sequence[int], bytes, int, tuple[Sequence[int], bool]]:
    return start.registers, start.ram, start.rng_stream, (start.system, start.tested)


class _Call:
    def __init__(self, recording: _core.FastCall, fallback: Callable[[], RecordedCall]) -> None:
        self._recording, self._fallback = recording, fallback
        run, outputs, ram = recording.golden()
        self.golden = GoldenRun(np.frombuffer(run, RUN)[0], outputs, ram, tuple(recording.system()))
        self._needs_fallback = self.golden.run["end"] == _NEEDS_FALLBACK
        if self._needs_fallback:
            self.golden = fallback().golden

    def trace(self) -> NDArray[np.uint32]:
        if self._needs_fallback:
            return self._fallback().trace()
        return np.frombuffer(self._recording.addresses(), np.uint32)

    def sweep(self, faults: Faults, budget: int, report: Report) -> Swept:
        if self._needs_fallback:
            return self._fall_back(faults, budget, report)
        count, injections = faults.shape
        runs, outputs, landings = self._recording.sweep(
            faults.tobytes(), injections, budget, report
        )
        swept = Swept(
            np.frombuffer(runs, RUN),
            np.frombuffer(outputs, np.uint8).reshape(count, len(self.golden.outputs)),
            np.frombuffer(landings, LANDING).reshape(count, injections - 1),
        )
        if np.any(unsupported := swept.runs["end"] == _NEEDS_FALLBACK):
            again = self._fall_back(faults[unsupported], budget, lambda _: None)
            swept.runs[unsupported], swept.outputs[unsupported], swept.landings[unsupported] = again
        return swept

    def _fall_back(self, faults: Faults, budget: int, report: Report) -> Swept:
        swept = self._fallback().sweep(faults, budget, report)
        swept.runs["shortcut"] = Shortcut.FALLBACK
        return swept
