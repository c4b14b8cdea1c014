"""Small compressed files that unpack to endless lines, rows, columns or mails."""

import gzip
import subprocess
import sys

import pytest

from stream_nb.errors import InputError
from stream_nb.readers import mail
from stream_nb.readers.files import read_batches
from stream_nb.readers.tables import parsing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

UNDER_A_CAP = """
import resource, sys
from stream_nb.errors import InputError
from stream_nb.readers.files import read_batches

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (500 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
try:
    print(sum(map(len, read_batches(sys.argv[1:]))), "read")
except InputError as error:
    print(error)
"""
TABLE = b"text,label\nhi there,ham\n"
MAIL = b"From a Mon Jan  1 00:00:00 2001\nSubject: a\n"
CASES = {
    "quote.csv": (TABLE + b'"open', b"\n", 1000, "line 3: a quote is never closed"),
    "quote-and-rows.csv": (
        TABLE + b'"open',
        b"some more words,ham\n",
        1000,
        "line 3: a quote is never closed",
    ),
    "quotes.tsv": (
        b"text\tlabel\n" + b"hi there\tham\n" * 30_000,
        b'a"\t"\n',
        20,
        "row after row has a quote",
    ),
    "commas.csv": (b"", b",", 100, "line 1: the row has over"),
    "cells.csv": (TABLE, b"ab,", 20, "line 3: the row has over"),
    "columns.csv": (b"", b"a," * 100_000 + b"\n", 1, "over 20,000 columns"),
    "line.txt": (b"", "😀".encode(), 1000, "line 1: the message is larger than 128 MB"),
    "values.jsonl": (b'{"text": "a", "more": [', b"[],", 50, "line 1: not a JSON object (it holds over"),
    "array.json": (b'[{"text": "', b"a", 1000, "line 1: a quote or a brace is never closed"),
    "escapes.mbox": (MAIL + b"\n", b">From \n", 25, "1 read"),
    "headers.mbox": (MAIL, b"Lines:\nab\n", 50, "1 read"),
    "folded.eml": (b"Subject: a\nStatus: a\n", b" \n", 30, "1 read"),
    "endless.mbox": (MAIL, b"a" * 76 + b"\n", 1000, "line 1: the message is larger than 128 MB"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_read_or_refused_within_500_megabytes(write, name):
    start, unit, megabytes, outcome = CASES[name]
    packed = gzip.compress(start) + gzip.compress(unit * max((1 << 20) // len(unit), 1)) * megabytes
    command = [sys.executable, "-c", UNDER_A_CAP, write(f"{name}.gz", packed)]
    assert outcome in subprocess.check_output(command, text=True)


def test_the_rows_after_an_endless_quote_are_read_when_it_is_skipped(read, write, monkeypatch, caplog):
    monkeypatch.setattr(parsing, "MAX_ROW_CHARACTERS", 300_000)
    monkeypatch.setattr(parsing, "MAX_ROW_PARTS", 300_000)
    rows = "".join(f"message {n},ham\n" for n in range(20_000))
    batch = read(write("a.csv", f'text,label\n{rows}"open,ham\n{rows}'), skip_bad_rows=True)
    assert batch.lines == [*range(2, 20_002), *range(20_003, 40_003)]
    assert "line 20002: a quote is never closed" in caplog.text


def test_large_ids_make_batches_smaller(write):
    path = write("a.csv", "id,text\n" + ("x" * 100_000 + ",hi\n") * 100)
    assert max(map(len, read_batches([path]))) < 50


def test_a_padded_label_is_too_long(read, write):
    with pytest.raises(InputError, match="line 1: the label is longer"):
        read(write("a.jsonl", '{"text": "x", "label": "a' + " " * 5000 + '"}'))


def test_a_mail_is_the_same_in_pieces_of_any_size(read, write, monkeypatch):
    path = write("a.mbox", MAIL + b"X-Keywords: a\n b\n\tc\nTo: d\n e\n\n>From x\n>>From y\n z\n")
    for size in range(1, 60):
        monkeypatch.setattr(mail, "_PIECE_BYTES", size)
        assert read(path, label="a").texts == [b"Subject: a\nTo: d\n e\n\nFrom x\n>From y\n z\n"]
