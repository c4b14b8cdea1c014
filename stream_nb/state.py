"""A model as plain data: what a snapshot stores. Pickled models name this module, so it cannot move."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import force_setattr, replace
from numpy.typing import NDArray

from stream_nb.errors import InputError
from stream_nb.settings import Label

# Nearly three years of daily rotation.
_MAX_FILES = 1000


class Position(msgspec.Struct, frozen=True):
    """How far one partition or file of labels has been read."""

    offset: int
    # Tells a recreated topic or a rotated file from the one that the offset belongs to.
    identity: str = ""


class Skip(msgspec.Struct, frozen=True):
    """Labels never to learn: offsets `first` to `last` of the partition or file that has this identity."""

    stream: str
    identity: str
    first: int
    last: int
    # Once it is behind the model, a later file that starts with the same line is not taken for this one.
    passed: bool = False


class LearnedFile(msgspec.Struct, frozen=True):
    """A file of labels that was learned up to `position`, by `train` or by a worker that has left it."""

    path: str
    position: Position
    # If `train` learned it, a generation that is later than the one it started from. Otherwise 0.
    trained_in: int = 0


class Progress(msgspec.Struct, frozen=True):
    """A model's place in its label stream. Snapshots are ordered by (`generation`, `consumed`)."""

    generation: int = 0
    # The sum of all offset advances. Unlike the offsets, it keeps rising when a file is rotated.
    consumed: int = 0
    positions: dict[str, Position] = {}
    skipped: tuple[Skip, ...] = ()
    # The generation that the last restore wrote. It gave up later labels on purpose.
    restored: int = 0
    # The part of `consumed` that came from merged models.
    merged: int = 0
    # A checksum of the settings with which a worker last decoded a good label.
    read_as: str = ""
    # Random, from when a new model is first saved in a folder. It tells a replacement from a changed model.
    origin: str = ""
    # Oldest first.
    files: tuple[LearnedFile, ...] = ()

    @property
    def own(self) -> int:
        """The model's place in its workers' stream, which a merge does not move."""
        return self.consumed - self.merged

    def with_files(self, added: Sequence[LearnedFile], removed: Sequence[LearnedFile]) -> Progress:
        if not (added or removed):
            return self
        files = (*(file for file in self.files if file not in removed), *added)
        return replace(self, files=files[-_MAX_FILES:])


def joined_progress(ours: Progress, theirs: Progress) -> Progress:
    """The progress of two models together. Each read its streams from the start, so none may be shared."""
    positions = dict(ours.positions)
    for name, position in theirs.positions.items():
        if position.offset and name in positions and positions[name].offset:
            raise InputError(
                f"both models learned labels from {name} (to offsets {positions[name].offset} and "
                f"{position.offset}): merging would count some twice"
            )
        if position.offset or name not in positions:
            positions[name] = position
    return replace(
        ours,
        generation=max(ours.generation, theirs.generation),
        consumed=ours.consumed + theirs.consumed,
        positions=positions,
        skipped=ours.skipped + theirs.skipped,
        merged=ours.merged + theirs.consumed,
    ).with_files(theirs.files, ())


class Header(msgspec.Struct, frozen=True):
    """The small part of a model, readable without its arrays."""

    settings: dict[str, Any]
    # In the order of first appearance, which is how the arrays number them.
    labels: list[Label]
    examples: list[int]
    tokens: int
    progress: Progress
    # Which tokens the model reads in a message. It keeps them for life, so that corrections stay exact.
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Format 1 may leave the channels out. They are then these, whatever a new model's have since become.
        if not self.channels:
            calibrated = self.settings.get("scoring") == "calibrated"
            force_setattr(self, "channels", ("words", "shapes", "pairs") if calibrated else ("words",))


class ModelState(msgspec.Struct, frozen=True):
    """A copy of a model at one moment. It shares nothing with the live model."""

    header: Header
    arrays: dict[str, NDArray[Any]]
