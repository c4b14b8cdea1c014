"""Work out where in the label stream a restored snapshot goes on from, and which labels it skips."""

import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from consumers.transports.skips import find_label_file, identity_of, offset_reached
from stream_nb.errors import InputError
from stream_nb.state import Position, Progress, Skip


def parse_skip(text: str, positions: Mapping[str, Position]) -> Skip:
    """Read `TOPIC/PARTITION:FIRST-LAST` or `FILE:FIRST-LAST`. `positions` are the newest snapshot's."""
    match = re.fullmatch(r"(.+):([0-9]{1,18})-([0-9]{1,18})", text)
    if not match or int(match[2]) > int(match[3]):
        raise InputError(f"--skip {text} is not TOPIC/PARTITION:FIRST-LAST or FILE:FIRST-LAST")
    stream, first, last = match[1], int(match[2]), int(match[3])
    if found := find_label_file(stream, positions):
        key, end = found
        if last > end.offset:
            raise InputError(f"--skip {text} runs past the end of the file, which has {end.offset} bytes")
        return Skip(key, identity_of(end), first, min(last, end.offset - 1))
    if stream not in positions:
        known = ", ".join(positions) or "none"
        raise InputError(
            f"--skip {text}: the model has read no labels from {stream}. Its streams are: {known}"
        )
    return Skip(stream, identity_of(positions[stream]), first, last)


def skipping_to(progress: Progress, later: Progress) -> Progress:
    """Move to the positions of `later` without learning what lies between."""
    if later.consumed <= progress.consumed:
        raise InputError("--skip-to must name a snapshot that had read more labels than the restored one")
    skipped = (*progress.skipped, *_between(progress.positions, later.positions))
    return replace(progress, consumed=later.consumed, positions=later.positions, skipped=skipped)


def with_skips(progress: Progress, new: Iterable[Skip], earlier: Iterable[Skip]) -> Progress:
    """Add `new` ranges, and those of `earlier` restores that the snapshot has yet to pass."""
    skipped = {replace(skip, passed=False): skip for skip in progress.skipped}
    for skip in (replace(skip, passed=False) for skip in earlier):
        if (offset_reached(skip, progress.positions) or 0) <= skip.last:
            skipped.setdefault(skip, skip)
    for skip in new:
        if skip not in skipped and (offset := offset_reached(skip, progress.positions) or 0) > skip.first:
            raise InputError(
                f"that snapshot has read {skip.stream} up to offset {offset}, so it has learned labels from "
                f"{skip.first} on: restore an earlier one"
            )
        skipped.setdefault(skip, skip)
    return replace(progress, skipped=tuple(skipped.values()))


def _between(before: Mapping[str, Position], after: Mapping[str, Position]) -> Iterator[Skip]:
    for stream, position in after.items():
        whole = Skip(stream, identity_of(position), 0, position.offset - 1, passed=True)
        if (first := offset_reached(whole, before) or 0) <= whole.last:
            yield replace(whole, first=first)
