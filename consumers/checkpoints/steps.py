"""What one batch of labels did to a model's progress, in a form that also fits a later generation."""

from typing import Any, Self

import msgspec
from msgspec.structs import replace

from stream_nb.state import Position, Progress, Skip


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    restored: int
    # `Progress.own`, before and after.
    start: int
    end: int
    # Each position that changed, before and after.
    moves: dict[str, tuple[Position | None, Position | None]]
    passed: tuple[Skip, ...] = ()
    # In a model's first step, because it may have no snapshot to hold them.
    settings: dict[str, Any] | None = None

    @classmethod
    def between(cls, before: Progress, after: Progress) -> Self:
        names = before.positions | after.positions
        pairs = {name: (before.positions.get(name), after.positions.get(name)) for name in names}
        return cls(
            before.restored,
            before.own,
            after.own,
            {name: (old, new) for name, (old, new) in pairs.items() if old != new},
            tuple(skip for skip in before.skipped if skip not in after.skipped),
        )

    def follows(self, progress: Progress) -> bool:
        """Whether this is the very next step of a model at `progress`."""
        return (self.restored, self.start) == (progress.restored, progress.own) and all(
            progress.positions.get(name) == old for name, (old, _) in self.moves.items()
        )

    def is_behind(self, progress: Progress) -> bool:
        return self.restored != progress.restored or self.end <= progress.own

    def taken_from(self, progress: Progress) -> Progress:
        positions = progress.positions | {name: new for name, (_, new) in self.moves.items()}
        return replace(
            progress,
            consumed=progress.consumed + self.end - self.start,
            positions={name: position for name, position in positions.items() if position},
            skipped=tuple(replace(s, passed=True) if s in self.passed else s for s in progress.skipped),
        )
