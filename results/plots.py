"""Plots leakage results. matplotlib is slow to import, so import this only to draw."""

# matplotlib leaves its keyword arguments untyped.
# pyright: reportUnknownMemberType=false

import threading
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .leakage import CpaResult, TvlaResult
from .text import printable

_COLUMNS = 1200
"""The most columns in a plot. Each column of a longer trace shows the range of its samples."""
_MOST_FUNCTIONS = 12
_COLOURS = "#1f5fa8", "#d97a00"
_DRAWING = threading.Lock()


@contextmanager
def _alone() -> Generator[None]:
    """Keep out the threads of other campaigns, as matplotlib is not thread-safe."""
    with _DRAWING:
        yield


def _figure(title: str, height: float = 3.5) -> Figure:
    figure = Figure(figsize=(10, height), dpi=120, layout="constrained")
    figure.suptitle(printable(title), parse_math=False)
    return figure


def png(figure: Figure) -> bytes:
    file = BytesIO()
    figure.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()


@_alone()
def timing_plot(title: str, tvla: TvlaResult, unit: str) -> bytes:
    figure = _figure(title)
    axes, classes = figure.subplots(), tvla.cycles or tvla.instructions or []
    times = [time for counts in classes for time in counts]
    span = max(times) - min(times) + 1
    edges = min(times) - 0.5 + np.linspace(0, span, min(span, 60) + 1)
    for counts, name, colour, hatch in zip(
        classes, tvla.classes, _COLOURS, ("//", "\\\\"), strict=True
    ):
        heights = np.histogram(list(counts), edges, weights=list(counts.values()))[0]
        axes.stairs(heights, edges, color=colour, hatch=hatch, linewidth=1.5, label=name)
    margin = max(4, span / 20)
    axes.set(xlabel=unit, ylabel="runs", xlim=(edges[0] - margin, edges[-1] + margin))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend()
    return png(figure)


@_alone()
def t_plot(
    title: str, tvla: TvlaResult, t: NDArray[np.float32], functions: Mapping[str, NDArray[np.intp]]
) -> bytes:
    """Plot the t-values, which are indexed by order, set and sample.

    `functions` maps each function's name to the indices of the samples that belong to it.
    """
    length: int = t.shape[2]
    edges = np.linspace(0, length, min(length, _COLUMNS) + 1).astype(np.intp)
    shown = sorted(functions, key=lambda name: -len(functions[name]))[:_MOST_FUNCTIONS]
    shown.sort(key=lambda name: functions[name][0])
    heights = [2.6] * len(t) + [0.3 + 0.2 * len(shown)] * bool(shown)
    figure = _figure(title, sum(heights) + 0.9)
    panels: list[Axes] = list(
        figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]  # pyright: ignore[reportUnknownArgumentType]
    )
    for order, (axes, sets) in enumerate(zip(panels, t, strict=False), 1):
        _draw_t(axes, sets, edges, tvla.threshold)
        axes.set_ylabel(f"t, order {order}")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
    if shown:
        _draw_functions(panels[-1], shown, [functions[name] for name in shown], edges)
    panels[-1].set(xlabel="sample", xlim=(0, length))
    panels[-1].locator_params(axis="x", integer=True)
    panels[-1].xaxis.set_major_formatter("{x:,.0f}")
    return png(figure)


def _draw_t(axes: Axes, sets: NDArray[np.float32], edges: NDArray[np.intp], limit: float) -> None:
    """Draw the t-values of both sets. An infinite value is drawn up to the edge of the panel."""
    top = 1.15 * max(limit, np.abs(sets[np.isfinite(sets)]).max(initial=0))
    for number, (t, colour) in enumerate(zip(sets.clip(-top, top), _COLOURS, strict=True), 1):
        low, high = np.minimum.reduceat(t, edges[:-1]), np.maximum.reduceat(t, edges[:-1])
        low, high = np.minimum(low, 0), np.maximum(high, 0)
        axes.stairs(
            high, edges, baseline=low, fill=True, color=colour, alpha=0.6, label=f"set {number}"
        )
    for sign, label in ((1, f"threshold {limit:.2f}"), (-1, None)):
        axes.axhline(sign * limit, color="black", linestyle="--", linewidth=0.8, label=label)
    axes.set_ylim(-top, top)


def _draw_functions(
    axes: Axes, names: Sequence[str], samples: Sequence[NDArray[np.intp]], edges: NDArray[np.intp]
) -> None:
    shares = np.array([np.diff(np.searchsorted(each, edges)) / np.diff(edges) for each in samples])
    rows = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(
        edges, rows, np.where(shares > 0, 0.3 + shares, 0), cmap="Greys", vmin=0, vmax=1.6
    )
    axes.set_yticks(range(len(names)), [printable(name)[:32] for name in names], parse_math=False)
    axes.invert_yaxis()


@_alone()
def rank_plot(title: str, cpa: CpaResult) -> bytes:
    figure = _figure(title)
    axes = figure.subplots()
    axes.plot(list(cpa.ranks), list(cpa.ranks.values()), "o-", color=_COLOURS[0], clip_on=False)
    axes.set(xlabel="traces", ylabel="log2 of the key's rank", xlim=(0, None), ylim=(0, None))
    return png(figure)
