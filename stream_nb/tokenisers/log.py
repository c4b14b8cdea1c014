"""The tokeniser for log events. Its lists of words are part of the snapshot format."""

import re
from functools import cache

import numpy as np

from stream_nb.arrays import Integers
from stream_nb.kernels import masking
from stream_nb.tokenisers.text import TextTokeniser

# Only a word's first eight letters are compared, in any case.
_ROLES = {
    # A short number after one of these is kept.
    masking.CODE: "status code statuscode exitcode errorcode errcode retcode returncode errno err error exit"
    " exited signal sig rc ret returned result hresult sqlstate state level severity priority eventid ora",
    # What one of these is set to is masked, whatever it looks like.
    masking.ID: "id uuid guid pid ppid tid rid cid sid reqid requestid traceid spanid sessionid userid txid"
    " msgid jobid nonce",
    # What follows one of these is masked if it has a digit.
    masking.MAYBE_ID: "req request trace span session token txn",
    # A number after one of these is no HTTP status.
    masking.QUANTITY: "port process thread child worker line took in after of for size len length count"
    " duration latency elapsed time user job task",
    # Nor is a number before one of these.
    masking.COUNTED: "more common rows records items files lines times entries messages requests events",
    masking.DATE: "jan feb mar apr may jun jul aug sep sept oct nov dec january february march april june"
    " july august september october november december mon tue wed thu fri sat sun monday tuesday"
    " wednesday thursday friday saturday sunday",
    masking.UNIT: "ns us µs ms s sec secs second seconds millis millisecond m min minute minutes h b byte"
    " bytes kb mb gb kib mib gib",
    masking.ZONE: "z am pm utc gmt cet cest bst est edt cst cdt mst mdt pst pdt ist jst",
    masking.STATUS: "101 200 201 202 204 206 301 302 303 304 307 308 400 401 402 403 404 405 406 407 408 409"
    " 410 411 412 413 414 415 416 422 423 425 426 428 429 431 444 451 499 500 501 502 503 504 505 507",
    # A name that ends in one of these is never taken for an id.
    masking.FAILURE: "error exception warning fault",
}
# A terminal's control sequence, raw or as JSON, Python and rsyslog write it.
_COLOURS = [
    (start, re.compile(re.escape(start) + rb"(?:\[[0-9;:?]*+[A-Za-z]|\(B)"))
    for start in (b"\x1b", rb"\u001b", rb"\u001B", rb"\x1b", rb"\033", b"#033")
]
_ESCAPED_CHARACTERS = re.compile(rb"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*+")


@cache
def _role_table() -> Integers:
    """Rows of a word's first eight bytes and its roles. A word whose row is taken has the next free one."""
    table = np.zeros((2 * masking.ROWS, 2), np.int64)
    for role, words in _ROLES.items():
        for word in words.encode().split():
            key = int.from_bytes(bytes(byte | 32 for byte in word[:8]), "little")
            row = key % masking.ROWS
            while table[row, 0] not in (0, key):
                row += 1
            table[row] = key, table[row, 1] | role
    return table.ravel()


def _unescape(match: re.Match[bytes]) -> bytes:
    text = bytes.fromhex(match[0].replace(rb"\u", b"").decode()).decode("utf-16-be", "replace")
    return text.replace("\x1e", " ").encode()


class LogTokeniser(TextTokeniser):
    """Keeps what names an event, and masks what changes each time that it happens."""

    def mask(self, packed: bytearray) -> bytearray:
        text: bytes | bytearray = packed
        for start, colour in _COLOURS:
            # Looking for one byte is much quicker than running a pattern.
            if start[0] in text:
                text = colour.sub(b"", text)
        if b"\\" in text:
            text = _ESCAPED_CHARACTERS.sub(_unescape, text)
        writable = text if isinstance(text, bytearray) else bytearray(text)
        return bytearray(
            masking.mask_values(np.frombuffer(writable, np.uint8), _role_table(), b"@" in text).data
        )
