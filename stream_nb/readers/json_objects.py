"""Cut a JSON file into its objects: one to a line, in an array, or one after another in any layout."""

import re
from collections.abc import Iterator

from stream_nb.errors import InputError
from stream_nb.readers.json_text import JSON_ERRORS, gap_end, object_end, parse, split_objects
from stream_nb.readers.open_file import MAX_MESSAGE_BYTES, TOO_LARGE, OpenFile, utf8_size

_OPENING = re.compile(r"\s*+(?:\[\s*+[{\]]|\{[ \t]*+\n)")


def json_objects(file: OpenFile) -> Iterator[tuple[int, str]]:
    """Yield the text of each, unchecked, with the line on which it starts."""
    return _by_braces(file) if _ignores_lines("".join(file.sample)) else file.lines()


def _ignores_lines(sample: str) -> bool:
    """Where an object is a line, a broken one spoils no other. So lines are used wherever they can be."""
    if _OPENING.match(sample):
        return True
    start = gap_end(sample)
    end = sample.startswith("{", start) and object_end(sample, start)
    first, line_end, _ = sample[start:].partition("\n")
    if not end or first.rstrip() == sample[start:end] or (line_end and split_objects(first)):
        return False
    try:
        parse(sample[start:end])
    except JSON_ERRORS:
        return False
    return True


def _by_braces(file: OpenFile) -> Iterator[tuple[int, str]]:
    blocks = file.blocks(lenient=file.options.skip_bad_rows, whole_lines=False)
    text, start, number, more = "", 0, 1, True
    while more:
        pieces = [text[start:]]
        size = unfinished = utf8_size(pieces[0])
        if size >= MAX_MESSAGE_BYTES:
            raise InputError(
                f"{file.name}, line {number}: a quote or a brace is never closed, or {TOO_LARGE}"
            )
        # Doubling keeps a long object from being scanned again for each block.
        while size <= min(2 * unfinished, MAX_MESSAGE_BYTES) and more:
            _, block = next(blocks, (0, None))
            more = block is not None
            pieces.append(block or "")
            size += utf8_size(pieces[-1])
        text, start = "".join(pieces), 0
        del pieces
        while True:
            end = gap_end(text, start)
            number += text.count("\n", start, end)
            if (start := end) == len(text):
                break
            # What is no object reaches to the next one, and is reported by whoever parses it.
            found = object_end(text, start) if text[start] == "{" else max(text.find("{", start), 0)
            if not found and more:
                break
            end = found or len(text)
            yield number, text[start:end]
            number += text.count("\n", start, end)
            start = end
