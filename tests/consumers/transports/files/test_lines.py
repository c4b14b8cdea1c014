import pytest
from hypothesis import given
from hypothesis import strategies as st

from consumers.transports.files.lines import LineBuffer, LineRules
from consumers.transports.interface import OversizedRecord
from stream_nb.readers.traces import MAX_EVENT_BYTES


def cut(data, rules, piece, limit=3):
    buffer, records = LineBuffer("f", rules), []
    for start in range(0, len(data), piece):
        buffer.feed(data[start : start + piece])
        while batch := buffer.take(limit):
            assert len(batch) <= limit
            records += batch
    while batch := buffer.take(limit, last_line=True):
        records += batch
    assert (buffer.offset, buffer.tail) == (len(data), data[-1024:])
    return records


@given(st.lists(st.text("ab ", max_size=14)), st.integers(1, 40), st.integers(1, 5))
def test_how_bytes_arrive_changes_nothing(lines, piece, limit):
    data, expected, offset = "\n".join(lines).encode(), [], 0
    for line in lines:
        if len(line) > 10 or line.strip():
            expected.append((offset, None if len(line) > 10 else line.encode()))
        offset += len(line) + 1
    records = cut(data, LineRules(10), piece, limit)
    assert [(record.source.offset, record.value) for record in records] == expected


@pytest.mark.parametrize("piece", [1, 100])
def test_a_windows_file_reads_like_a_clean_one(piece):
    records = cut(b"\xef\xbb\xbfone\r\n\r\ntwo\r\nthree", LineRules(100), piece)
    assert [record.value for record in records] == [b"one", b"two", b"three"]


@pytest.mark.parametrize("traces", [False, True])
def test_an_oversized_line_is_reported_and_its_neighbours_are_kept(traces):
    before, huge, after = cut(b"a\n" + b"x" * 900_000 + b"\nb\n", LineRules(100_000, traces=traces), 30_000)
    assert isinstance(huge, OversizedRecord)
    assert (huge.source.offset, huge.size) == (2, 900_000)
    assert (before.value, after.value, after.source.offset) == (b"a", b"b", 900_003)


def test_an_endless_line_takes_bounded_memory():
    buffer = LineBuffer("f", LineRules(100_000))
    for _ in range(100):
        buffer.feed(b"x" * 50_000)
        assert buffer.take(10) == []
        assert len(buffer.pending) <= 100_000


EVENTS = [
    b"INFO started",
    b'ERROR failed\nTraceback (most recent call last):\n  File "a.py", line 1\n    pay()\nKeyError: 1',
    b"ERROR again\njava.io.IOException: closed\n\tat a.B.c(B.java:1)\nCaused by: x.Y\n\t... 3 more",
    b"INFO done",
]


@given(st.integers(1, 300), st.integers(1, 5), st.sampled_from([b"\n", b"\r\n"]))
def test_a_stack_trace_stays_with_its_line(piece, limit, end):
    data = b"\n".join(EVENTS).replace(b"\n", end)
    assert [record.value for record in cut(data, LineRules(1000, False, True), piece, limit)] == EVENTS


def test_an_endless_trace_is_split_and_nothing_is_lost():
    data = b"ERROR" + (b"\n  " + b"x" * 1000) * 3000
    values = [record.value for record in cut(data, LineRules(1 << 26, False, True), 1 << 18)]
    assert b"\n".join(values) == data
    assert max(map(len, values)) < MAX_EVENT_BYTES + 2000
