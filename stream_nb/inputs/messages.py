"""A message as files and events give it: a text, or a mapping of its text and attributes."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stream_nb.inputs.attribute_values import category_of, number_of
from stream_nb.settings import TEXT, Message

log = logging.getLogger(__name__)


class AttributeNames(NamedTuple):
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    @property
    def all(self) -> tuple[str, ...]:
        return self.categorical + self.numeric

    def values(self, find: Callable[[str], object]) -> dict[str, Any]:
        """Return the attributes that `find` has. Raises `InputError` for one that a model would refuse.

        >>> AttributeNames(("host", "zone"), ("ms",)).values({"host": "web-1", "ms": "12"}.get)
        {'host': 'web-1', 'ms': 12.0}
        """
        categories = {name: value for name in self.categorical if category_of(value := find(name), name)}
        numbers = {name: n for name in self.numeric if math.isfinite(n := number_of(find(name), name))}
        return categories | numbers


class MissingFieldCheck:
    """A missing value is no error, so a misspelt field would pass in silence. This reports it, once."""

    # Enough records to have met a field that most of them leave out.
    PATIENCE = 1000

    def __init__(self, names: tuple[str, ...], where: str) -> None:
        self._names, self._where, self._records = set(names), where, 0

    def note(self, found: Mapping[str, Any]) -> None:
        if self._names:
            self._names -= found.keys()
            self._records += 1
            if self._records == self.PATIENCE:
                self.report()

    def report(self) -> None:
        for name in sorted(self._names) if self._records else ():
            log.warning(
                "%s: none of %d records has the field %r. Is it misspelt?", self._where, self._records, name
            )
        self._names.clear()


def descend(value: object, path: str) -> object:
    """Return what a dotted path names in a JSON document, or None."""
    if isinstance(value, dict):
        if path in value:
            return value[path]
        # Shippers write "log.level" both as one key and as two, so every dot is tried.
        dot = -1
        while (dot := path.find(".", dot + 1)) >= 0:
            if (found := descend(value.get(path[:dot]), path[dot + 1 :])) is not None:
                return found
    elif isinstance(value, list):
        index, _, rest = path.partition(".")
        if index.isdecimal() and int(index) < len(value):
            return descend(value[int(index)], rest) if rest else value[int(index)]
    return None


def made_up_id(content: int, occurrence: int) -> str:
    """The id of a message that has none, from its unsigned hash. Ledgers in snapshots depend on this form."""
    return f"{content >> 1:016x}-{occurrence}"


def text_of(message: Message) -> str | bytes:
    return message if isinstance(message, str | bytes) else message.get(TEXT) or ""


def attributes_of(message: Message) -> dict[str, Any]:
    return {} if isinstance(message, str | bytes) else {k: v for k, v in message.items() if k != TEXT}


def written_out(message: Message) -> str | bytes:
    r"""The whole message as one text: to show it, or to tell it from others.

    >>> written_out({"text": "GET /", "ms": 12.0})
    'GET /\nms=12.0'
    """
    if isinstance(message, str | bytes):
        return message
    text, line = text_of(message), " ".join(f"{k}={v}" for k, v in attributes_of(message).items())
    return f"{text}\n{line}".strip() if isinstance(text, str) else text + b"\n" + line.encode()
