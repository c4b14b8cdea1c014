import bz2
import gzip
import io
import os
import sys
import tracemalloc

import pytest

from stream_nb.errors import InputError
from stream_nb.readers.files import read_batches
from stream_nb.readers.ids import with_ids
from stream_nb.readers.options import ReadOptions


def test_a_folder_per_label_gives_a_message_per_file(read, write, tmp_path, caplog):
    write("Spam/2026/b.txt", "win\nnow\n")
    write("ham/a.txt", "hello")
    write("ham/.DS_Store", b"\0\0")
    write("README", "about this data")
    batch = read(tmp_path)
    assert (batch.labels, batch.texts) == (["spam", "ham"], ["win\nnow", "hello"])
    assert "README: skipped" in caplog.text
    with pytest.raises(InputError, match="has no labels"):
        read(tmp_path / "ham")


def test_an_index_names_labels_and_paths_beside_itself(read, write):
    write("data/one mail", "From: a@example.com\nSubject: x\n\nhi\n")
    write("data/two", "From: b@example.com\nSubject: y\n\nho\n")
    batch = read(write("full/index", "Spam ../data/one mail\n\nham ../data/two\n"))
    assert (batch.kind, batch.labels) == ("mail", ["spam", "ham"])
    with pytest.raises(InputError, match="line 2: there is no file"):
        read(write("full/list.txt", "ham ../data/two\nham ../data/three\n"))


def test_a_message_that_reads_like_an_index_opens_no_file(read, write):
    line = f"see {write('private', 'secret')}"
    assert read(write("messages.txt", line), labels="optional").texts == [line]


def test_standard_input_may_be_gzip(read, monkeypatch):
    data = gzip.compress(b'{"text": "x", "label": "a"}\n' * 20_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read("-").lines == list(range(1, 20_001))


def test_a_file_name_that_is_not_utf_8_is_read(read, write, tmp_path):
    write(os.fsdecode(b"caf\xe9.txt"), "hello")
    assert read(tmp_path, label="a").files == [str(tmp_path / "caf\ufffd.txt")]


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (gzip.compress(b"a,b\n" * 1000)[:-9], {}, "damaged or unfinished gzip"),
        (b"PK\x03\x04\x14\0\x06\0\x08\0\0\0!\0\xa4\x9b", {}, "is not a text file"),
        (bz2.compress(b"".join(b"%d,b\n" % n**3 for n in range(999))), {"label": "a"}, "is not a text file"),
        (b"a,b", {"encoding": "klingon"}, "unknown encoding 'klingon'"),
    ],
    ids=["gzip", "xlsx", "bzip2", "encoding"],
)
def test_an_unreadable_file_is_refused_with_the_cause(read, write, content, options, reason):
    with pytest.raises(InputError, match=reason):
        read(write("a.csv", content), **options)


def test_a_missing_file_is_reported_before_any_is_read(write):
    with pytest.raises(InputError, match="gone: no such file"):
        next(read_batches([write("a.txt", "line\n" * 5000), "gone"]))


def test_progress_ends_at_the_size_of_the_files(write):
    paths, told = [write("a.txt", "some line\n" * 100_000), write("b.txt.gz", gzip.compress(b"x\n"))], []
    list(read_batches(paths, on_progress=lambda *progress: told.append(progress)))
    total = sum(path.stat().st_size for path in paths)
    assert told == sorted(told)
    assert told[0][0] < total
    assert told[-1] == (total, total)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.log", "{}\n"),
        ("a.csv", "ham,{}\n"),
        ("a.jsonl", '{{"text": "{}"}}\n'),
        ("a.mbox", "From a Sat Jan  2 10:00:00 2027\nTo: b\n\n{}\n"),
    ],
)
def test_memory_does_not_grow_with_the_file(write, name, message):
    def peak(count):
        path = write(name, message.format("word " * 400) * count)
        tracemalloc.start()
        try:
            assert sum(map(len, read_batches([path]))) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4000) * 1.2 > peak(16_000)


def ids(*paths):
    return [id for batch in with_ids(read_batches(paths, ReadOptions(label="a"))) for id in batch.ids]


def test_repeats_get_ids_of_their_own_across_batches(write):
    path = write("a.txt", "the same line again\nand another\n" * 20_000)
    assert len(set(ids(path))) == 40_000
    assert ids(path) == ids(path, path)


def test_a_message_keeps_its_id_in_another_file_and_place(write):
    first = ids(write("a.txt", "one\ntwo\ntwo\n"))
    assert ids(write("b.txt", "two\nnew\none\ntwo\n"))[2:] == [first[0], first[2]]


def test_an_id_from_the_file_is_kept(write):
    assert ids(write("a.jsonl", '{"id": "m1", "text": "x"}\n' * 2)) == ["m1", "m1"]


def test_a_picture_in_a_label_s_folder_is_a_bad_row(read, write, tmp_path, caplog):
    write("ham/a.txt", "hello")
    write("ham/b.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    with pytest.raises(InputError, match=r"b\.png, line 1: it is not a text file"):
        read(tmp_path)
    assert read(tmp_path, skip_bad_rows=True).texts == ["hello"]
    assert "b.png" in caplog.text


def test_large_fields_beside_the_text_make_batches_smaller(write):
    path = write("a.jsonl", ('{"text": "x", "html": "' + "y" * 100_000 + '"}\n') * 100)
    assert max(map(len, read_batches([path]))) < 50


def test_progress_through_an_index_counts_the_files_that_it_names(write):
    write("mail", "x" * 5000)
    told = []
    list(read_batches([write("index", "ham mail\n")], on_progress=lambda *progress: told.append(progress)))
    assert told == [(5009, None)]
