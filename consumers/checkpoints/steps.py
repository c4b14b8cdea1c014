"""What one batch of labels did to a model's progress, in a form that also fits a later generation."""

from typing import Any, Self

import msgspec
from msgspec.structs import replace

from consumers.transports.file_positions import file_position, file_positions
from stream_nb.state import LearnedFile, Position, Progress, Skip


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    generation: int
    restored: int
    # `Progress.own`, before and after.
    start: int
    end: int
    # Each position that changed, before and after.
    moves: dict[str, tuple[Position | None, Position | None]]
    read_as: str
    passed: tuple[Skip, ...] = ()
    files_added: tuple[LearnedFile, ...] = ()
    files_removed: tuple[LearnedFile, ...] = ()
    # In a model's first step, because it may have no snapshot to hold them.
    settings: dict[str, Any] | None = None

    @classmethod
    def between(cls, before: Progress, after: Progress) -> Self:
        names = before.positions | after.positions
        pairs = {name: (before.positions.get(name), after.positions.get(name)) for name in names}
        old_files, new_files = ((), ()) if before.files is after.files else (before.files, after.files)
        return cls(
            before.generation,
            before.restored,
            before.own,
            after.own,
            {name: (old, new) for name, (old, new) in pairs.items() if old != new},
            after.read_as,
            tuple(skip for skip in before.skipped if skip not in after.skipped),
            tuple(set(new_files) - set(old_files)),
            tuple(set(old_files) - set(new_files)),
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
            read_as=self.read_as,
            skipped=tuple(replace(s, passed=True) if s in self.passed else s for s in progress.skipped),
        ).with_files(self.files_added, self.files_removed)

    def trained_until(self, progress: Progress) -> int:
        """How much of this step's file `train` learned while the worker, unaware of that, did too."""
        trained = [file.position for file in progress.files if file.trained_in > self.generation]
        read = file_positions({name: new for name, (_, new) in self.moves.items() if new and trained})
        same = {(at.inode, at.first_line) for at in read.values()}
        ends = map(file_position, trained)
        return max((at.offset for at in ends if (at.inode, at.first_line) in same), default=0)
