"""Mail, alone or in an mbox. One mail gives the same bytes wherever it was stored."""

import codecs
import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np

from stream_nb.errors import InputError
from stream_nb.readers.batching import ParsedMessage, batch_messages
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.open_file import HEAD_BYTES, MAX_MESSAGE_BYTES, TAKE_IT_OUT, TOO_LARGE, OpenFile

log = logging.getLogger(__name__)

_FIELD = rb"[!-9;-~]{1,100}:"
# The "From " line that starts each mail in an mbox. Not every writer escapes "From " in a body, so the line
# must also hold a full date or be followed by a header.
_ENVELOPE = (
    rb"From (?:[^\n]{0,300}\w{3} \w{3} +\d\d? \d\d:\d\d[^\n]{0,40}\n"
    rb"|(?:[^\n]{0,300}\d:\d\d[^\n]{0,40}|\S{0,300} ?\r?)\n(?=" + _FIELD + rb"))"
)
_FIRST_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+" + _ENVELOPE)
_NEXT_ENVELOPE = re.compile(rb"\n" + _ENVELOPE)
_ENVELOPE_BYTES = 1000
_ESCAPED_FROM = re.compile(rb"\n>(?=>*+From )")
# A substitution takes over 100 bytes for each match, so a large mail is done in pieces.
_PIECE_BYTES = 1 << 20
# A mail program rewrites these as the mail is read or flagged, which must not make it a new message.
_MAILBOX_HEADERS = re.compile(
    rb"\n(?:Status|X-Status|X-Keywords|X-UID|X-IMAPbase|X-Mozilla-(?:Status2?|Keys)|X-Gmail-Labels"
    rb"|X-Evolution|Content-Length|Lines):.*+(?:\n[ \t].*+)*+"
)
_UNFOLDED_LINE = re.compile(rb"\n(?![ \t])")
# A mail that was deleted or moved stays in its old mailbox, marked, until that is compacted.
_MARKED_DELETED = re.compile(rb"^X-(?:Mozilla-Status: \w{3}[89a-fA-F]|Status: [A-Z]*D)", re.MULTILINE)
_NAMED_DELETED = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")
# Apple Mail writes the mail's length before it, and its own notes after it.
_LENGTH_LINE = re.compile(rb"(\d{1,10}) *\n")
_HEADER_BLOCK = re.compile(rb"(?:" + _FIELD + rb".*\n(?:[ \t].*\n)*+)++")
_COMMON_FIELD = re.compile(
    rb"^(from|to|subject|date|received|message-id|return-path|delivered-to|mime-version|content-type):",
    re.IGNORECASE | re.MULTILINE,
)


def looks_like_mbox(head: bytes) -> bool:
    return bool(_FIRST_ENVELOPE.match(head))


def looks_like_mail(head: bytes) -> bool:
    block = _HEADER_BLOCK.match(head.removeprefix(codecs.BOM_UTF8))
    seen = set()
    for field in _COMMON_FIELD.finditer(block[0] if block else b""):
        seen.add(field[1])
        if len(seen) == 2:
            return True
    return False


def read_eml(file: OpenFile) -> Iterator[FileBatch]:
    mail = file.head if len(file.head) < HEAD_BYTES else file.stream.read(MAX_MESSAGE_BYTES + 1)
    if len(mail) > MAX_MESSAGE_BYTES:
        file.reject(1, TOO_LARGE)
        return iter(())
    if mail.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        mail = mail.decode("utf-16", "replace").encode()
    if file.name.lower().endswith(".emlx") and (length := _LENGTH_LINE.match(mail)):
        mail = mail[length.end() :][: int(length[1])]
    envelope = _FIRST_ENVELOPE.match(mail)
    mail = mail[envelope.end() :] if envelope else mail.removeprefix(codecs.BOM_UTF8)
    return batch_messages(file, "mail", _messages(file, [(1, mail)], bool(_NAMED_DELETED.search(file.name))))


def read_mbox(file: OpenFile) -> Iterator[FileBatch]:
    return batch_messages(file, "mail", _messages(file, _split(file)))


def _messages(
    file: OpenFile, mails: Iterable[tuple[int, bytes]], deleted: bool = False
) -> Iterator[ParsedMessage]:
    """Skip mail that is marked as deleted, if the file has a label: spam moved out of an inbox is not ham.

    With no label the mail is there to be scored. It is kept, because a sender can forge the mark.
    """
    skipped = first = 0
    for line, mail in mails:
        if b"\r" in mail:
            mail = mail.replace(b"\r\n", b"\n")
        header, gap, body = mail.rstrip(b"\n").partition(b"\n\n")
        kept = _replaced(_MAILBOX_HEADERS, b"", b"\n" + header)[1:]
        if file.label and (deleted or (len(kept) < len(header) and _MARKED_DELETED.search(header))):
            skipped, first = skipped + 1, first or line
        else:
            yield ParsedMessage(line, b"".join((kept, gap, body, b"\n")))
    if skipped:
        log.warning("%s: skipped %d marked as deleted or moved, from line %d", file.name, skipped, first)


def _split(file: OpenFile) -> Iterator[tuple[int, bytes]]:
    """Yield each mail of an mbox, with the number of its "From " line."""
    if not file.head.strip():
        return
    first = _FIRST_ENVELOPE.match(file.head)
    if first is None:
        raise InputError(f"{file.name} is not an mbox: it does not start with a 'From ' line")
    line = file.stream.read(first.end()).count(b"\n")
    pending, scanned, scanned_line = bytearray(), 0, line + 1
    while True:
        pending += (block := file.stream.read(HEAD_BYTES))
        # An envelope among the last bytes may not be whole until the next block is there.
        start, end = 0, max(scanned, len(pending) - _ENVELOPE_BYTES) if block else len(pending)
        lines, candidates = _possible_envelopes(pending, scanned, end)
        for number, at in candidates:
            if at >= start and (envelope := _NEXT_ENVELOPE.match(pending, at)):
                yield line, _unescaped(bytes(pending[start:at]))
                line, start = scanned_line + number + 1, envelope.end()
        del pending[:start]
        # An envelope that reaches past the scanned bytes has its line end there.
        scanned, scanned_line = max(end - start, 0), scanned_line + lines + (start > end)
        if len(pending) > MAX_MESSAGE_BYTES:
            raise InputError(f"{file.name}, line {line}: {TOO_LARGE}. {TAKE_IT_OUT}")
        if not block:
            yield line, _unescaped(bytes(pending))
            return


def _possible_envelopes(text: bytearray, start: int, end: int) -> tuple[int, Iterator[tuple[int, int]]]:
    """Count the line ends in `text[start:end]`. Give the index and offset of each that `From ` may follow."""
    data = np.frombuffer(text, np.uint8)
    ends = start + np.flatnonzero(data[start:end] == ord("\n"))
    first, fifth = (data.take(ends + offset, mode="clip") for offset in (1, 5))
    numbers = np.flatnonzero((first == ord("F")) & (fifth == ord(" ")))
    return len(ends), zip(numbers.tolist(), ends[numbers].tolist(), strict=True)


def _unescaped(mail: bytes) -> bytes:
    return _replaced(_ESCAPED_FROM, b"\n", mail) if b">From" in mail else mail


def _replaced(pattern: re.Pattern[bytes], new: bytes, text: bytes) -> bytes:
    """`pattern` starts with a line end, and reaches no further than its line's indented continuations."""
    pieces, start = [], 0
    while len(text) - start > _PIECE_BYTES and (cut := _UNFOLDED_LINE.search(text, start + _PIECE_BYTES)):
        pieces.append(pattern.sub(new, text[start : cut.start()]))
        start = cut.start()
    return b"".join([*pieces, pattern.sub(new, text[start:])])
