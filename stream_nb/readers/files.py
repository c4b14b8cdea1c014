"""Read any mix of files, folders and standard input as one stream of batches, in constant memory."""

import logging
import os
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from gzip import BadGzipFile
from pathlib import Path
from typing import BinaryIO

from stream_nb.errors import InputError
from stream_nb.inputs.labels import fold_label
from stream_nb.readers.file_batch import BATCH_BYTES, BATCH_MESSAGES, FileBatch
from stream_nb.readers.folders import ListedFile, list_folder, list_index
from stream_nb.readers.format_detection import format_in_folder, format_of_argument, format_of_message
from stream_nb.readers.jsonl import read_jsonl
from stream_nb.readers.lines import read_lines, read_log, read_whole
from stream_nb.readers.mail import read_eml, read_mbox
from stream_nb.readers.open_file import OpenFile
from stream_nb.readers.options import Format, LabelPolicy, ReadOptions
from stream_nb.readers.tables.reader import read_csv, read_tsv
from stream_nb.settings import Kind

log = logging.getLogger(__name__)

_READERS: dict[Format, Callable[[OpenFile], Iterator[FileBatch]]] = {
    "jsonl": read_jsonl,
    "csv": read_csv,
    "tsv": read_tsv,
    "lines": read_lines,
    "log": read_log,
    "eml": read_eml,
    "mbox": read_mbox,
    "whole": read_whole,
}
_WITH_LABELS = ("jsonl", "csv", "tsv", "index")
_Detector = Callable[[OpenFile, Kind | None], Format]


def read_batches(
    paths: Sequence[str | os.PathLike[str]],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (immutable)
    *,
    labels: LabelPolicy = "optional",
    kind: Kind | None = None,
    on_progress: Callable[[int, int | None], None] | None = None,
) -> Generator[FileBatch]:
    """Yield the messages of `paths` in order, never as an empty batch. `-` is standard input.

    `kind` is the model's, where known; it decides a file's format when name and content do not.
    `on_progress` is told the bytes read and their total, which is None for a pipe or an index.
    Raises `InputError`, naming file and line, at the first thing that cannot be read.
    """
    names = list(dict.fromkeys(os.fspath(path) for path in paths))
    for name in names:
        if name != "-" and not Path(name).exists():
            raise InputError(f"{name}: no such file or folder")
    reader = _PathReader(options, labels, kind)
    reader.total_bytes = _total_bytes(names) if on_progress else None
    for batch in _join_small_batches(part for name in names for part in reader.read_argument(name)):
        if on_progress:
            on_progress(reader.bytes_read, reader.total_bytes)
        yield batch


class _PathReader:
    def __init__(self, options: ReadOptions, labels: LabelPolicy, kind: Kind | None) -> None:
        self._options, self._labels, self._kind = options, labels, kind
        self._label = None if options.label is None else fold_label(options.label)
        self.bytes_read = 0
        self.total_bytes: int | None = None

    def read_argument(self, name: str) -> Iterator[FileBatch]:
        if name == "-" or not Path(name).is_dir():
            yield from self._read_path(ListedFile(name), format_of_argument, self._options.format)
            return
        needs_labels = self._labels.startswith("required") and self._label is None
        by_label = needs_labels and any(listed.label for listed in list_folder(name))
        for listed in list_folder(name):
            if by_label and not listed.label:
                log.warning("%s: skipped, because it is in no label's folder", listed.path)
            else:
                format = "eml" if listed.in_maildir else self._options.format
                yield from self._read_path(listed, format_in_folder, format)

    def _read_path(self, listed: ListedFile, detect: _Detector, format: Format | None) -> Iterator[FileBatch]:
        label = (
            None if self._labels == "ignored" else self._label or (listed.label and fold_label(listed.label))
        )
        # A file's name may hold any bytes, and JSON only Unicode.
        name = listed.path if listed.path.isascii() else os.fsencode(listed.path).decode(errors="replace")
        try:
            with nullcontext(sys.stdin.buffer) if listed.path == "-" else open(listed.path, "rb") as stream:  # noqa: PTH123
                file = OpenFile(name, stream, self._options, self._labels, label)
                position = 0
                for batch in self._read_open_file(file, format or detect(file, self._kind)):
                    before, position = position, _position(stream)
                    self.bytes_read += position - before
                    yield batch
        except (EOFError, BadGzipFile, zlib.error) as error:
            raise InputError(f"{name} is a damaged or unfinished gzip file: {error}") from None
        except UnicodeError as error:
            raise InputError(f"{name} cannot be decoded ({error}): --encoding names its encoding") from None
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None

    def _read_open_file(self, file: OpenFile, format: Format) -> Iterator[FileBatch]:
        if file.needs_labels and format not in _WITH_LABELS and file.head:
            raise InputError(
                f"{file.name} has no labels: give --label, or name a folder that holds a folder per label"
            )
        if format != "index":
            return _READERS[format](file)
        self.total_bytes = None
        return (b for listed in list_index(file) for b in self._read_path(listed, format_of_message, None))


def _join_small_batches(parts: Iterable[FileBatch]) -> Iterator[FileBatch]:
    """Each file ends a batch, and a batch for each of many small files would be slow to score."""
    pending = FileBatch()
    for part in parts:
        if pending:
            pending.extend(part)
        else:
            pending = part
        if len(pending) >= BATCH_MESSAGES // 2 or pending.size >= BATCH_BYTES:
            yield pending
            pending = FileBatch()
    if pending:
        yield pending


def _position(stream: BinaryIO) -> int:
    return stream.tell() if stream.seekable() else 0


def _total_bytes(names: Sequence[str]) -> int | None:
    total = 0
    for name in names:
        if name == "-" or not (Path(name).is_dir() or Path(name).is_file()):
            return None
        files = list_folder(name) if Path(name).is_dir() else [ListedFile(name)]
        total += sum(Path(listed.path).stat().st_size for listed in files)
    return total
