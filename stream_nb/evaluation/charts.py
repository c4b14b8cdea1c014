"""The report's plots as coordinates, each in a box that runs from 0 to 1 on both axes."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream_nb.evaluation.intervals import interval
from stream_nb.evaluation.ranking import Roc
from stream_nb.evaluation.summary import CurvePoint, ReliabilityBin
from stream_nb.settings import Label

# The stylesheet has this many colours.
_MAX_LINES = 6
_ROC_POINTS = 400
_WINDOWS = 25
# Each further nine is one step of the reliability plot's axes. The last step holds all beyond.
_NINES = ("0%", "90%", "99%", "99.9%", "99.99%", "100%")

Ticks = list[tuple[float, str]]
Points = list[tuple[float, float]]


class Dot(NamedTuple):
    x: float
    y: float
    # The ends of its interval on the y axis.
    low: float
    high: float
    bin: ReliabilityBin


class Chart(NamedTuple):
    x_title: str
    y_title: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: list[tuple[str, Points]]
    dots: Sequence[Dot] = ()


def learning_chart(curve: Sequence[CurvePoint]) -> Chart:
    total, stride = curve[-1].messages, math.ceil(len(curve) / _WINDOWS)
    # Counted back from the end, so that the last window is not a few noisy messages.
    ends = [CurvePoint(0, 0), *curve[::-stride][::-1]]
    recent = [(b.messages, (b.errors - a.errors) / (b.messages - a.messages)) for a, b in pairwise(ends)]
    overall = [(point.messages, point.errors / point.messages) for point in ends[1:]]
    step = _round_step(max(rate for _, rate in recent) or 0.01)
    top = step * max(1, math.ceil(max(rate for _, rate in recent) / step))
    return Chart(
        "messages scored",
        "errors",
        [(x / total, f"{x:,}") for x in range(0, total + 1, math.ceil(_round_step(total)))],
        [(y * step / top, f"{100 * y * step:g}%") for y in range(round(top / step) + 1)],
        [
            (name, [(x / total, y / top) for x, y in points])
            for name, points in (("since the previous point", recent), ("since the start", overall))
        ],
    )


def roc_chart(rocs: Mapping[Label, Roc | None], messages: int) -> Chart:
    """The weakest classes. A good filter differs from a perfect one only far left, so x is logarithmic."""
    decades = max(2, math.ceil(math.log10(messages)))
    defined = [(str(label), roc) for label, roc in rocs.items() if roc]
    weakest = sorted(defined, key=lambda pair: -round(pair[1].one_minus_auc, 9))[:_MAX_LINES]
    xs = np.linspace(0, 1, _ROC_POINTS)
    rates = 10 ** (decades * (xs - 1))
    return Chart(
        "other messages taken for the class",
        "of the class found",
        [(x / decades, f"{10.0 ** (x - decades + 2):g}%") for x in range(decades + 1)],
        _PERCENT_TICKS,
        [(name, list(zip(xs, np.interp(rates, *roc), strict=True))) for name, roc in weakest],
    )


def reliability_chart(bins: Sequence[ReliabilityBin]) -> Chart:
    dots = []
    for row in bins:
        ends = interval(round(row.accuracy * row.messages), row.messages)
        x, y, low, high = map(_by_nines, (row.probability, row.accuracy, *ends))
        dots.append(Dot(x, y, low, high, row))
    ticks = [(step / (len(_NINES) - 1), name) for step, name in enumerate(_NINES)]
    return Chart("probability given", "right", ticks, ticks, [("ideal", [(0.0, 0.0), (1.0, 1.0)])], dots)


def _by_nines(share: float) -> float:
    return min(-math.log10(1 - share) / (len(_NINES) - 1), 1) if share < 1 else 1


_PERCENT_TICKS = [(tick / 100, f"{tick}%") for tick in range(0, 101, 25)]


def _round_step(span: float) -> float:
    """The smallest of 1, 2, 5, 10, 20... that covers `span` in five steps."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= span)
