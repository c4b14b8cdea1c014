"""`classify` reads a finished log and `run` follows a growing one. Both must find the same events."""

from itertools import accumulate
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers.transports.files.lines import LineBuffer, LineRules
from stream_nb.readers import open_file, traces
from stream_nb.readers.files import read_batches
from stream_nb.readers.options import ReadOptions

MIB = 1 << 20
LINES = [
    *("INFO started", "ERROR caf\xe9 closed", "\ufeffINFO from a second file", "", " ", "\t"),
    *("Traceback (most recent call last):", '  File "a.py", line 1', "    pay()", "KeyError: 'cvc'"),
    *("java.io.IOException: closed", "\tat a.B.c(B.java:1)", "Caused by: x.Y", "\t... 3 more"),
    *("goroutine 1 [running]:", "main.main()", "\t/a/main.go:7"),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "app.log"


def events_of_classify(path, block):
    with patch.object(open_file, "_BLOCK_CHARACTERS", block):
        batches = list(read_batches([path], ReadOptions(encoding="utf-8"), labels="ignored"))
    return [event for batch in batches for event in zip(batch.lines, batch.texts, strict=True)]


def events_of_run(path, piece, limit):
    data, records = path.read_bytes(), []
    buffer = LineBuffer(path.name, LineRules(64 * MIB, json=False, traces=True))
    for start in range(0, len(data), piece):
        buffer.feed(data[start : start + piece])
        while batch := buffer.take(limit):
            records += batch
    while batch := buffer.take(limit, last_line=True):
        records += batch
    offsets = accumulate((len(line) + 1 for line in data.split(b"\n")), initial=0)
    line_at = {offset: number for number, offset in enumerate(offsets, 1)}
    return [(line_at[record.source.offset], record.value.decode()) for record in records]


@settings(max_examples=1000)
@given(
    lines=st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\r\n"])), max_size=30),
    last=st.sampled_from(LINES),
    most_bytes=st.sampled_from([1, 30, 100, MIB]),
    sizes=st.tuples(st.integers(1, 300), st.integers(1, 300), st.integers(1, 5)),
)
def test_any_log_in_any_pieces_gives_the_same_events_at_the_same_lines(path, lines, last, most_bytes, sizes):
    block, piece, limit = sizes
    path.write_bytes(("".join(line + end for line, end in lines) + last).encode())
    with patch.object(traces, "MAX_EVENT_BYTES", most_bytes):
        assert events_of_classify(path, block) == events_of_run(path, piece, limit)


@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("letter", ["x", "\xe9"], ids=["ASCII", "UTF-8"])
@pytest.mark.parametrize("excess", [-1, 0, 1])
def test_a_line_joins_an_event_of_up_to_one_mebibyte(path, end, letter, excess):
    frames = ["\t" + letter * (126 // len(letter.encode()))] * (MIB // 128 - 1)
    trace = ["E" * (127 + excess), *frames]
    assert len("\n".join([*trace, ""]).encode()) == MIB + excess
    path.write_bytes(end.join([*trace, "\tlast frame", "INFO next", ""]).encode())
    text, count = "\n".join(trace), len(trace)
    expected = [(1, text), (count + 1, "\tlast frame")] if excess > 0 else [(1, text + "\n\tlast frame")]
    expected.append((count + 2, "INFO next"))
    assert events_of_classify(path, 100_000) == expected
    assert events_of_run(path, 70_000, 1000) == expected


def test_blank_lines_stay_inside_a_trace_and_are_dropped_around_it(path):
    path.write_bytes(b"\n  indented\nERROR\n\n\tat a.B.c(B.java:1)\n\n\nINFO\n\n")
    expected = [(1, "  indented"), (3, "ERROR\n\n\tat a.B.c(B.java:1)"), (8, "INFO")]
    assert events_of_classify(path, 1000) == events_of_run(path, 1000, 1000) == expected
