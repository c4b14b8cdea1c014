"""Count a label with no id once, although both `train` and a worker read its file.

The ledger cannot do that, because a worker records no such label in it. So the model lists how much of each
JSON file either has learned, and the other leaves that part out.
"""

import dataclasses
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from io import BufferedIOBase
from itertools import compress, groupby, islice
from pathlib import Path
from typing import Any

from consumers.transports.archives import UNREADABLE, open_unpacked
from consumers.transports.file_positions import FilePosition, file_position, file_positions
from consumers.transports.indented_json import skip_object
from stream_nb.errors import InputError
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.ids import with_ids
from stream_nb.settings import Settings
from stream_nb.state import LearnedFile, Progress

# An object, an array of them, or Fluent Bit's `[time, {...}]`.
_JSON_START = re.compile(rb"[\s\x1e]*+(?:\[[\s\d.,]*+)?\{")


class TrainingFiles:
    """The files of one `train`, for a model at `progress`."""

    def __init__(self, progress: Progress) -> None:
        self._generation = progress.generation + 1
        followed = [
            LearnedFile(path, progress.positions[path]) for path in file_positions(progress.positions)
        ]
        self._followed = _parsed([file for file in progress.files if not file.trained_in] + followed)
        self._trained = _parsed(file for file in progress.files if file.trained_in)
        self._added: list[LearnedFile] = []
        self._outdated: list[LearnedFile] = []
        # The file being read stays open, in case it is rotated.
        self._open = ExitStack()
        self._name = ""
        self._file: BufferedIOBase | None = None
        self._followed_lines = self._last_line = 0
        # How many messages were left out.
        self.known = 0

    def new_messages(self, batches: Iterable[FileBatch], settings: Settings) -> Iterator[FileBatch]:
        """Give each message an id, and leave out those that had none and that a worker has learned."""
        wanted: list[bool] = []

        def noted() -> Iterator[FileBatch]:
            for batch in batches:
                wanted[:] = self._wanted(batch)
                yield batch

        with self._open:
            # What is left out still counts among the repeats, so that the others keep their ids.
            for batch in with_ids(noted(), settings):
                self.known += wanted.count(False)
                if any(wanted):
                    yield batch if all(wanted) else _only(batch, wanted)
            self._leave()

    def added_to(self, progress: Progress) -> Progress:
        return progress.with_files(self._added, self._outdated)

    def _wanted(self, batch: FileBatch) -> list[bool]:
        wanted = [True] * len(batch)
        without_id = [index for index, id in enumerate(batch.ids) if id is None]
        for name, run in groupby(without_id, batch.files.__getitem__):
            if name != self._name:
                self._leave()
                self._enter(name)
            indexes = list(run)
            self._last_line = batch.lines[indexes[-1]]
            for index in indexes if self._followed_lines else ():
                wanted[index] = batch.lines[index] > self._followed_lines
        return wanted

    def _enter(self, name: str) -> None:
        self._name, self._followed_lines, path = name, 0, Path(name)
        if not path.is_file():
            return
        with suppress(*UNREADABLE):
            file = self._open.enter_context(open_unpacked(path))
            if _JSON_START.match(file.read(64).removeprefix(BOM_UTF8)):
                self._file = file
        if self._file is None:
            return
        end = max((at.offset for _, at in self._followed if at.is_in(file)), default=0)
        end = end or self._end_of_changed(path, file)
        file.seek(0)
        while file.tell() < end and file.readline():
            self._followed_lines += 1

    def _end_of_changed(self, path: Path, file: BufferedIOBase) -> int:
        """Where the learned part ends, if this is an earlier copy of a worker's file. Refuse an edit."""
        for each, at in self._followed:
            with suppress(*UNREADABLE):
                if at.starts(file) and at.fits(Path(each.path)) and _is_start_of(file, Path(each.path)):
                    return at.offset
        # Without its last lines, a file can only be known by its first.
        cut = any(at.starts(file) for _, at in _last_named(self._followed, path))
        if cut or _edited(self._followed, path, file):
            raise InputError(
                f"{self._name} has changed within the part that a worker has learned, whose labels would "
                "count twice. Undo the change and append corrections instead, or train a new model"
            )
        return 0

    def _leave(self) -> None:
        if file := self._file:
            path = Path(self._name)
            file.seek(0)
            if last := next(islice(file, self._last_line - 1, None), None):
                skip_object(last, file)
                end = FilePosition.read_from(file, file.tell())
                self._added.append(LearnedFile(str(path.absolute()), end.stored(), self._generation))
                self._outdated += [
                    old for old, at in self._trained if at.offset <= end.offset and at.is_in(file)
                ]
                self._outdated += _edited(self._trained, path, file)
        self._file = None
        self._open.close()


def without_edited(progress: Progress, name: str, *, accepted: bool) -> Progress:
    """Raise `InputError` if the label file `name` was edited after `train` learned it."""
    path = Path(name)
    with suppress(*UNREADABLE), open_unpacked(path) as file:
        if edited := _edited(_parsed(each for each in progress.files if each.trained_in), path, file):
            if not accepted:
                raise InputError(
                    f"{name} has changed since `train` learned it, so its labels would count twice. Train "
                    "on it again first, or give --accept-label-loss to learn it all again"
                )
            return progress.with_files([], edited)
    return progress


def _parsed(files: Iterable[LearnedFile]) -> list[tuple[LearnedFile, FilePosition]]:
    return [(file, file_position(file.position)) for file in files if file.position.offset]


def _edited(
    known: Iterable[tuple[LearnedFile, FilePosition]], path: Path, file: BufferedIOBase
) -> list[LearnedFile]:
    return [each for each, at in _last_named(known, path) if not at.is_in(file) and at.is_edited_in(file)]


def _last_named(
    known: Iterable[tuple[LearnedFile, FilePosition]], path: Path
) -> list[tuple[LearnedFile, FilePosition]]:
    """Of the files that had this name, only the last can have become this one."""
    return [(each, at) for each, at in known if each.path == str(path.absolute())][-1:]


def _is_start_of(file: BufferedIOBase, path: Path) -> bool:
    file.seek(0)
    with open_unpacked(path) as whole:
        return all(whole.read(len(line)) == line for line in file)


def _only(batch: FileBatch, wanted: list[bool]) -> FileBatch:
    fields = {field.name: getattr(batch, field.name) for field in dataclasses.fields(batch)}
    lists: dict[str, Any] = {name: list(compress(v, wanted)) for name, v in fields.items() if type(v) is list}
    return dataclasses.replace(batch, **lists)
