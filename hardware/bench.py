"""Runs commands on a target board through a scope, and retries runs whose result is unclear."""

from dataclasses import dataclass

from ..contracts.calibration import Rig
from ..contracts.errors import InputError
from ..contracts.origin import Origin
from .chipwhisperer.glitcher import Glitch
from .chipwhisperer.scope import Scope, ScopeCapture
from .firmware import BoardFirmware
from .serial.dialogue import Dialogue
from .serial.link import NoAnswerError, Request
from .settings import Settings

ORIGINS: dict[str, Origin] = {
    "chipwhisperer": "hardware",
    "virtual": "virtual",
}
"""The `origin` that marks the results of each bench, by the name that `--bench` takes."""

_MARGIN_SECONDS = 0.02
_NO_TRIGGER = "the scope has seen no trigger"


@dataclass(frozen=True)
class BoardRun:
    """The result of one run on the board, after any retries."""

    outputs: bytes | None
    """The output bytes, or None if a glitch left the target mute."""
    capture: ScopeCapture
    retry_reasons: list[str]
    """The reason why each earlier attempt at this run was discarded."""


class _MissedTriggerError(Exception):
    pass


class _SilenceError(NoAnswerError):
    """The target sent no byte in answer to the command that raises the trigger."""


class Bench:
    """A scope and the target board that is wired to it."""

    def __init__(self, scope: Scope, settings: Settings, origin: Origin) -> None:
        self.scope, self.settings = scope, settings
        self.origin: Origin = origin

    def describe(self, board: str) -> Rig:
        """Return the properties of this bench that a calibration depends on."""
        return Rig(
            origin=self.origin,
            scope=self.scope.name,
            target=board,
            clock=self.scope.clock,
            glitch=self.settings.glitch.output,
        )

    def load(self, firmware: BoardFirmware) -> None:
        """Flash the firmware. The target is reset before the next run."""
        self.scope.flash(firmware)
        timeout_cycles = round(self.settings.board.timeout * self.scope.clock)
        self._link, self._needs_reset = firmware.link(self.scope, timeout_cycles), True

    def golden_run(
        self, dialogue: Dialogue, outputs: bytes, window: range | None = None
    ) -> BoardRun:
        """Run the dialogue with no glitch, and return the first run that gives `outputs`.

        Power is captured in the cycles of `window`, if one is given. Raise `InputError` if all
        retries fail.
        """
        retry_reasons: list[str] = []
        for _ in range(self.settings.board.retries + 1):
            capture = ScopeCapture()
            try:
                found = self._attempt(dialogue, capture, None, window, self._link.timeout_cycles)
                if found == outputs:
                    return BoardRun(found, capture, retry_reasons)
                self._needs_reset = True
                retry_reasons.append(
                    f"the board gave {found.hex()}, but the emulator {outputs.hex()}"
                )
            except (NoAnswerError, _MissedTriggerError) as error:
                retry_reasons.append(str(error))
        raise _retries_exhausted(retry_reasons)

    def glitched_run(
        self, dialogue: Dialogue, golden: bytes, timeout_cycles: int, glitch: Glitch
    ) -> BoardRun:
        """Run the dialogue with a glitch, and return the result.

        Retry after a missed trigger or a damaged answer, and raise `InputError` if all retries
        fail. Silence, or repeated damage, counts as a mute run only if the scope fired the glitch
        and the target works again after a reset.

        `golden` is the outputs of the golden run, and `timeout_cycles` is how long to wait for the
        answer.
        """
        retry_reasons, damaged = list[str](), 0
        timeout_cycles += round(_MARGIN_SECONDS * self.scope.clock)
        for retries_left in range(self.settings.board.retries, -1, -1):
            capture = ScopeCapture()
            try:
                outputs = self._attempt(dialogue, capture, glitch, None, timeout_cycles)
                return BoardRun(outputs, capture, retry_reasons)
            except _MissedTriggerError as error:
                retry_reasons.append(str(error))
            except NoAnswerError as error:
                mute = capture.triggered and isinstance(error, _SilenceError)
                damaged += capture.triggered
                retry_reasons += [str(error)] * (not mute)
                if mute or (capture.triggered and damaged > 1 and not retries_left):
                    self.golden_run(dialogue, golden)
                    return BoardRun(None, capture, retry_reasons)
        raise _retries_exhausted(retry_reasons)

    def _attempt(
        self,
        dialogue: Dialogue,
        capture: ScopeCapture,
        glitch: Glitch | None,
        window: range | None,
        timeout_cycles: int,
    ) -> bytes:
        def fire(request: Request) -> bytes:
            answer: bytes | NoAnswerError
            with self.scope.armed(capture, glitch, window):
                try:
                    answer = self._link.ask(request, timeout_cycles)
                except NoAnswerError as error:
                    answer = error if error.received else _SilenceError(request.command, b"")
            if isinstance(answer, NoAnswerError):
                raise answer
            if not capture.triggered:
                raise _MissedTriggerError(_NO_TRIGGER)
            return answer

        if self._needs_reset or dialogue.needs_reset:
            self.scope.reset()
        self._needs_reset = True
        outputs = dialogue.run(self._link, fire)
        self._needs_reset = False
        return outputs


def _retries_exhausted(retry_reasons: list[str]) -> InputError:
    missed = retry_reasons[-1] == _NO_TRIGGER
    check = "that the trigger is wired to TIO4" if missed else "its wires, clock and power"
    return InputError(
        f"the board has failed {len(retry_reasons)} times in a row. The last time,"
        f" {retry_reasons[-1]}. Check {check}. Then repeat the command to resume."
    )
