"""Sort a block of headers: what says how to read the body, what is evidence, and what is ignored."""

import re

import msgspec

from stream_nb.tokenisers.text import FIELD

# Of one header. The rest of a long one is a signature, or a list of more of the same.
MAX_VALUE_BYTES = 400
MAX_SUBJECT_BYTES = 4096
MAX_LINES = 250_000

_NAME = re.compile(rb"[A-Za-z][\w.-]{0,75}+[ \t]*+")
_MBOX_LINE = re.compile(rb">?From [^:\n][^\n]*+\n[\w-]++:")
_IGNORED = re.compile(
    # Other filters' verdicts. A model that leans on them learns nothing of its own, and senders forge them.
    rb".*(?:spam|bogo|junk|virus|phish|scan|filter|crm114|amavis|clamav|razor|pyzor|dcc|rbl|dnsbl|greylist"
    rb"|barracuda|proofpoint|mimecast|ironport|forefront|sophos|brightmail|cloudmark|cmae|assp|stream-?nb"
    rb"|classification|quarantine|score|verdict|blacklist|whitelist)"
    rb"|x-(?:ms-exchange|microsoft|tm-as|tmase|pmx|ui-out|vade|vr|kse|klms|getmail|hashcash-check)-?"
    # What a mailbox notes after delivery. Training mail has it, and arriving mail does not.
    rb"|x-(?:mozilla|evolution|gmail|gm-thrid|gm-labels|imap|uid|keywords|status|label|folder)"
    rb"|(?:status|content-length|lines)$"
    # A mailing list names itself in a dozen headers. Counting each would outvote the rest: List-Id is enough.
    rb"|list-(?!id$)|(?:errors-to|x-beenthere|x-mailman-version|x-loop|x-mailing-list)$"
    # When a mail was sent says which folder is older, not which is spam.
    rb"|.*(?:date|time|timestamp|expires)$"
)
_FIELD, _RECEIVED, _SKIPPED, _STRAY, _SUBJECT, _TYPE, _ENCODING, _DISPOSITION, _PARTY = range(9)
_ROLES = {
    b"received": _RECEIVED,
    b"x-received": _RECEIVED,
    b"subject": _SUBJECT,
    b"content-type": _TYPE,
    b"content-transfer-encoding": _ENCODING,
    b"content-disposition": _DISPOSITION,
    b"from": _PARTY,
    b"to": _PARTY,
    b"reply-to": _PARTY,
    b"http": _STRAY,
    b"https": _STRAY,
}
_known_names: dict[bytes, tuple[int, bytes]] = {}


def field(name: bytes) -> bytes:
    """What starts the field `name`, or the body if that is empty."""
    return b" " + FIELD + name + b" "


class Headers(msgspec.Struct, gc=False):
    """Values are not yet decoded."""

    # Each field's start and its value. The parties come first, so that no flood of headers crowds them out.
    fields: list[tuple[bytes, bytes]]
    # Lines that are no header: text that came with no blank line before it.
    stray: list[bytes]
    lines: int
    subject: bytes = b""
    content_type: bytes = b""
    transfer_encoding: bytes = b""
    disposition: bytes = b""


def _meet(name: bytes) -> tuple[int, bytes]:
    if not _NAME.fullmatch(name):
        return _STRAY, b""
    plain = name.lower().rstrip()
    role = _SKIPPED if _IGNORED.match(plain) else _ROLES.get(plain, _FIELD)
    if len(_known_names) > 10_000:
        _known_names.clear()
    known = _known_names[name] = role, field(plain.replace(b"-", b"_").replace(b".", b"_"))
    return known


def read_headers(head: bytes) -> Headers:
    head = head.removeprefix(b"\xef\xbb\xbf")
    if b"\r" in head:
        head = head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = head.replace(b"\n\t", b" ").replace(b"\n ", b" ").split(b"\n", MAX_LINES)
    if _MBOX_LINE.match(head):
        del lines[0]
    headers, parties = Headers([], [], len(lines)), []
    fields, known = headers.fields, _known_names.get
    for line in lines:
        name, colon, value = line.partition(b":")
        role, start = known(name) or _meet(name)
        if role == _STRAY or not colon:
            if line:
                headers.stray.append(line)
        elif role == _FIELD:
            fields.append((start, value[:MAX_VALUE_BYTES]))
        elif role == _RECEIVED:
            fields.append((start, (value.rpartition(b";")[0] or value)[:MAX_VALUE_BYTES]))
        elif role == _PARTY:
            parties.append((start, value[:MAX_VALUE_BYTES]))
        elif role == _SUBJECT:
            headers.subject = headers.subject or value[:MAX_SUBJECT_BYTES]
        elif role == _TYPE:
            headers.content_type = headers.content_type or value
        elif role == _ENCODING:
            headers.transfer_encoding = headers.transfer_encoding or value.lower()
        elif role == _DISPOSITION:
            headers.disposition = headers.disposition or value
    fields[:0] = parties
    return headers
