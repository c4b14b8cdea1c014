"""Plain text: a message to a line, a log event with its stack trace, or the whole file."""

import re
from collections.abc import Iterator

from stream_nb.errors import InputError
from stream_nb.readers.batching import ParsedMessage, batch_messages
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.open_file import MAX_MESSAGE_BYTES, TOO_LARGE, OpenFile
from stream_nb.readers.traces import MAY_CONTINUE, continues
from stream_nb.settings import Kind

# A file whose every line is indented must not become one endless event.
MAX_EVENT_LINES = 2000

_MAY_CONTINUE = re.compile("\n(?:" + MAY_CONTINUE + ")")


def read_lines(file: OpenFile) -> Iterator[FileBatch]:
    for number, block in file.blocks(lenient=True):
        lines = block.removesuffix("\n").split("\n")
        yield _batch(file, "text", lines, list(range(number, number + len(lines))))


def read_log(file: OpenFile) -> Iterator[FileBatch]:
    # The last event of a block waits for the next block, which may continue it.
    event: list[str] = []
    start = 0
    for number, block in file.blocks(lenient=True):
        block = block.removesuffix("\n")
        lines = block.split("\n")
        events: list[str] = []
        starts: list[int] = []
        # One search shows that most blocks hold no trace, which spares a call for each of their lines.
        plain = len(lines) > 2 and not (_MAY_CONTINUE.search(block) or _MAY_CONTINUE.match("\n" + lines[0]))
        for offset, line in enumerate(lines[:1] if plain else lines):
            if event and len(event) < MAX_EVENT_LINES and continues(event[-1].encode(), line.encode()):
                event.append(line)
                continue
            events.append("\n".join(event).rstrip("\n"))
            starts.append(start)
            event, start = [line], number + offset
        if plain:
            events += ["\n".join(event), *lines[1:-1]]
            starts += [start, *range(number + 1, number + len(lines) - 1)]
            event, start = [lines[-1]], number + len(lines) - 1
        yield _batch(file, "log", events, starts)
    yield _batch(file, "log", ["\n".join(event).rstrip("\n")], [start])


def read_whole(file: OpenFile) -> Iterator[FileBatch]:
    if file.is_binary:
        file.reject(1, "it is not a text file")
        return iter(())
    blocks, size = [], 0
    for _, block in file.blocks(lenient=True):
        blocks.append(block)
        size += len(block)
        if size > MAX_MESSAGE_BYTES:
            raise InputError(f"{file.name}: {TOO_LARGE}")
    return batch_messages(file, "text", [ParsedMessage(1, "".join(blocks).removesuffix("\n"))])


def _batch(file: OpenFile, kind: Kind, texts: list[str], lines: list[int]) -> FileBatch:
    if not all(map(str.strip, texts)):
        lines = [line for line, text in zip(lines, texts, strict=True) if text.strip()]
        texts = list(filter(str.strip, texts))
    count = len(texts)
    labels, files = [file.label] * count, [file.name] * count
    return FileBatch(
        kind, list(texts), labels, [None] * count, files, lines, [None] * count, sum(map(len, texts))
    )
