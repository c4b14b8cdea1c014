"""Sort blocks of headers: what says how to read the body, what is evidence, and what is ignored."""

from functools import cache
from itertools import accumulate

import msgspec
import numpy as np

from stream_nb.arrays import Integers
from stream_nb.kernels import headers
from stream_nb.tokenisers.mail.encodings import header_to_utf8
from stream_nb.tokenisers.text import FIELD

# Pieces of names, in which `^` is the start and `$` the end. The leftmost piece found decides, then the first
# listed. A header with none of them is a field. These lists are part of the snapshot format.
_RULES = [
    (headers.SUBJECT, "^subject$"),
    (headers.TYPE, "^content_type$"),
    (headers.ENCODING, "^content_transfer_encoding$"),
    (headers.DISPOSITION, "^content_disposition$"),
    (headers.PARTY, "^from$ ^to$ ^reply_to$"),
    (headers.RECEIVED, "^received$ ^x_received$"),
    (headers.STRAY, "^http$ ^https$"),
    # A mailing list names itself in a dozen headers. Counting each would outvote the rest: one is enough.
    (headers.FIELD, "^list_id$"),
    (headers.IGNORED, "^list_ ^errors_to$ ^x_beenthere$ ^x_mailman_version$ ^x_loop$ ^x_mailing_list$"),
    # Other filters' verdicts. A model that leans on them learns nothing of its own, and senders forge them.
    (
        headers.IGNORED,
        "spam bogo junk virus phish scan filter bayes classif quarantine score verdict blacklist whitelist"
        " blocklist greylist rbl dnsbl dcc razor pyzor crm114 osbf amavis clamav assp hammie popfile canit"
        " barracuda proofpoint mimecast ironport forefront sophos brightmail cloudmark kaspersky symantec"
        " purgate cmae stream_nb streamnb _scl$ ^x_ms_exchange ^x_microsoft ^x_message_delivery$ ^x_tm_as"
        " ^x_tmase ^x_pmx ^x_ui_out ^x_vade ^x_vr_ ^x_kse ^x_klms ^x_ctch ^x_mras ^x_hashcash_check ^x_ham",
    ),
    # What a mailbox notes after delivery. Training mail has it, and arriving mail does not.
    (
        headers.IGNORED,
        "^x_mozilla ^x_evolution ^x_gmail ^x_gm_thrid ^x_gm_labels ^x_imap ^x_uid ^x_keywords ^x_status"
        " ^x_label ^x_folder ^x_getmail ^x_sieve ^status$ ^content_length$ ^lines$",
    ),
    # When a mail was sent says which folder is older, not which is spam.
    (headers.IGNORED, "date$ time$ timestamp$ expires$"),
]
_START, _END = bytes([headers.START_FIELD]), bytes([headers.END_SECTION])
_PADDING = bytes(headers.PADDING)


def field(name: bytes) -> bytes:
    """What starts the field `name`, or the body if that is empty."""
    return b" " + FIELD + name + b" "


class Headers(msgspec.Struct, gc=False):
    """The sections of `sort_headers`. Values are unfolded, and not yet decoded."""

    # Lines that are no header: text that came with no blank line before it.
    stray: bytes
    fields: bytes
    subject: bytes
    content_type: bytes
    transfer_encoding: bytes
    disposition: bytes

    def content_id(self) -> bytes:
        """With no angle brackets, and empty if there is none."""
        return self.fields.partition(_START + b"content_id ")[2].partition(_START)[0].strip().strip(b"<>")

    def marked_fields(self, charset: bytes) -> bytes:
        """The fields as UTF-8, each with its mark."""
        fields = self.fields
        if fields.isascii() and b"\x1b" not in fields and not (b"?" in fields and b"?=" in fields):
            return fields.replace(_START, b" " + FIELD)
        return (b" " + FIELD).join([header_to_utf8(one, charset) for one in fields.split(_START)])


@cache
def _rule_table() -> tuple[Integers, Integers]:
    """Rules in the order of their first bytes, and where those of each byte start."""
    pieces = [
        (piece.replace(b"^", _START).replace(b"$", b" "), role)
        for role, listed in _RULES
        for piece in listed.encode().split()
    ]
    pieces.sort(key=lambda rule: rule[0][0])
    width = 8 * headers.RULE_WORDS
    rows = (
        piece.ljust(width, b"\0") + (b"\xff" * len(piece)).ljust(width, b"\0") + role.to_bytes(8, "little")
        for piece, role in pieces
    )
    firsts = np.searchsorted([piece[0] for piece, _ in pieces], np.arange(257))
    return np.frombuffer(b"".join(rows), np.int64), firsts


def read_headers(heads: list[memoryview]) -> list[Headers]:
    packed = np.frombuffer(b"".join([*heads, _PADDING]), np.uint8)
    ends = np.fromiter(accumulate(map(len, heads)), np.int64, len(heads))
    sections = iter(headers.sort_headers(packed, ends, *_rule_table()).tobytes().split(_END))
    return list(map(Headers, *[sections] * len(Headers.__struct_fields__), strict=False))
