"""List the files of a collection: a folder per label, a Maildir, or an index of `label path` lines."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stream_nb.errors import InputError
from stream_nb.readers.open_file import OpenFile

# What file managers and mail programs leave beside the messages.
_NOT_MESSAGES = ("Thumbs.db", "desktop.ini", "__MACOSX", ".msf", "table_of_contents")


class ListedFile(NamedTuple):
    path: str
    # The name of the first folder below the one given, or the label on the file's line of an index.
    label: str | None = None
    in_maildir: bool = False


def list_folder(folder: str, label: str | None = None, above: tuple[str, ...] = ()) -> Iterator[ListedFile]:
    """In order of name. Hidden entries are left out, and so are a Maildir's other mailboxes (`.Junk`)."""
    real = os.path.realpath(folder)
    if real in above:
        raise InputError(f"{folder} is a link to a folder that contains it")
    with os.scandir(folder) as entries:
        found = sorted((entry.name, entry.path, entry.is_dir()) for entry in entries)
    maildir = {"cur", "new"} <= {name for name, _, is_folder in found if is_folder}
    for name, path, is_folder in found:
        if name.startswith(".") or name.endswith(_NOT_MESSAGES):
            continue
        if maildir:
            if name in ("cur", "new"):
                yield from (ListedFile(member.path, label, in_maildir=True) for member in list_folder(path))
        elif is_folder:
            yield from list_folder(path, label or name, (*above, real))
        else:
            yield ListedFile(path, label)


def looks_like_index(file: OpenFile) -> bool:
    first = next((line.split(maxsplit=1) for line in file.sample if line.strip()), [])
    return len(first) == 2 and os.path.isfile(_relative_to_index(file, first[1]))  # noqa: PTH113 (never raises)


def list_index(file: OpenFile) -> Iterator[ListedFile]:
    for number, line in file.lines():
        words = line.split(maxsplit=1)
        if len(words) == 1:
            file.reject(number, "expected a label, a space and a path")
        elif words and not os.path.isfile(path := _relative_to_index(file, words[1])):  # noqa: PTH113
            file.reject(number, f"there is no file {path}")
        elif words:
            yield ListedFile(path, words[0])


def _relative_to_index(file: OpenFile, path: str) -> str:
    return str(Path(file.name).parent / path.strip())
