"""Results as Markdown."""

from collections.abc import Iterable, Sequence


def print_table(title: str, method: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"\n### {title}\n\n{method}\n")
    for row in headings, ["---"] * len(headings):
        print(f"| {' | '.join(row)} |", flush=True)
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ratio_cells(ratio: float, target: float | None) -> tuple[str, str]:
    if target is None:
        return f"{ratio:.2f}x", ""
    return f"{ratio:.2f}x", f"{target:g}x, {_verdict(ratio >= target)}"


def share_target_cell(share: float, target: float) -> str:
    return f"{target:.0%}, {_verdict(share >= target)}"


def seconds_cells(seconds: float, limit: float) -> tuple[str, str]:
    return f"{seconds:.3f} s", f"under {limit:g} s, {_verdict(seconds < limit)}"


def rate_cells(ours: float, theirs: float, target: float | None) -> tuple[str, ...]:
    return f"{ours:,.0f}", f"{theirs:,.0f}", *ratio_cells(ours / theirs, target)


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"
