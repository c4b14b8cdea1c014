"""Draw the chart in docs/benchmarks.md from that page's own tables: `python -m benchmarks.chart`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

_PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def _table(title: str) -> list[list[str]]:
    section = _PAGE.read_text("utf-8").split(f"# {title}\n")[1].split("\n#")[0]
    return [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("|")][2:]


def _ratio(cell: str) -> float:
    return float(cell.strip("*").partition("x")[0])


def main() -> None:
    figure, (accuracy, speed) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
    streams = _table("Accuracy on streams")[:-1]
    bars = accuracy.barh([row[0] for row in streams], [_ratio(row[-2]) for row in streams], 0.6)
    accuracy.bar_label(bars, fmt="%.1fx", padding=3)
    accuracy.set_title("Ranking: the best peer's 1 - AUC over ours", loc="left")

    rows = [row for row in _table("Speed of the library") if row[3]]
    places = np.arange(len(rows) // 2)
    for shift, name, part in (-0.2, "learning", rows[::2]), (0.2, "scoring", rows[1::2]):
        bars = speed.barh(places + shift, [_ratio(row[3]) for row in part], 0.4, label=name)
        speed.bar_label(bars, fmt="%.1fx", padding=3)
    speed.set_yticks(places, [row[0] for row in rows[::2]])
    speed.set_title("Speed over Vowpal Wabbit's, one core", loc="left")
    speed.legend(frameon=False, loc="lower right")

    for axes in accuracy, speed:
        axes.axvline(1, color="black", linewidth=0.8, linestyle=":")
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(_PAGE.with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
