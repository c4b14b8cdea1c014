"""Plain text: a message to a line, a log event with its stack trace, or the whole file."""

from collections.abc import Iterator

from stream_nb.errors import InputError
from stream_nb.readers.batching import ParsedMessage, batch_messages
from stream_nb.readers.event_fields import WHOLE_VALUE, read_carried
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.open_file import MAX_MESSAGE_BYTES, TAKE_IT_OUT, TOO_LARGE, OpenFile, utf8_size
from stream_nb.readers.traces import join_traces
from stream_nb.settings import Kind


def read_lines(file: OpenFile) -> Iterator[FileBatch]:
    for number, block in file.blocks(lenient=True):
        lines = block.removesuffix("\n").split("\n")
        yield _batch(file, "text", lines, list(range(number, number + len(lines))))


def read_log(file: OpenFile) -> Iterator[FileBatch]:
    # The last event of a block waits for the next block, which may continue it.
    waiting: list[bytes] = []
    first_line = 1
    for _, block in file.blocks(lenient=True):
        lines = waiting + block.encode().removesuffix(b"\n").split(b"\n")
        events, bounds = join_traces(lines, ended=False)
        yield _batch(file, "log", list(map(bytes.decode, events)), [first_line + at for at in bounds[:-1]])
        waiting, first_line = lines[bounds[-1] :], first_line + bounds[-1]
    events, _ = join_traces(waiting, ended=True)
    yield _batch(file, "log", list(map(bytes.decode, events)), [first_line] * len(events))


def read_whole(file: OpenFile) -> Iterator[FileBatch]:
    if file.is_binary:
        file.reject(1, "it is not a text file")
        return iter(())
    blocks, size = [], 0
    for _, block in file.blocks(lenient=True):
        blocks.append(block)
        size += utf8_size(block)
        if size > MAX_MESSAGE_BYTES:
            raise InputError(f"{file.name}: {TOO_LARGE}. {TAKE_IT_OUT}")
    return batch_messages(file, "text", [ParsedMessage(1, "".join(blocks).removesuffix("\n"))])


def _batch(file: OpenFile, kind: Kind, texts: list[str], lines: list[int]) -> FileBatch:
    """Blank texts are left out."""
    if not all(map(str.strip, texts)):
        lines = [line for line, text in zip(lines, texts, strict=True) if text.strip()]
        texts = list(filter(str.strip, texts))
    count = len(texts)
    labels, files = [file.label] * count, [file.name] * count
    carried: list[object] = [None] * count
    if carry := file.options.fields.carry:
        carried = [read_carried(carry, {WHOLE_VALUE: text}.get) for text in texts]
    size = sum(map(len, texts))
    return FileBatch(kind, list(texts), labels, [None] * count, files, lines, [None] * count, size, carried)
