import json

import pytest

from stream_nb.errors import InputError
from stream_nb.readers import open_file

EVENTS = '{"id": 1, "text": "café", "label": "Ham"}\n\n{"text": "a\u2028b", "label": 1, "host": "x"}'


@pytest.mark.parametrize("name", ["a.jsonl", "a"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_events_are_read_with_ids_lines_and_other_fields(read, write, name, encoding):
    batch = read(write(name, EVENTS.replace("\n", "\r\n").encode(encoding)))
    assert (batch.texts, batch.labels) == (["café", "a\u2028b"], ["ham", "1"])
    assert (batch.ids, batch.lines, batch.extras) == (["1", None], [1, 3], [None, {"host": "x"}])


def test_fields_are_found_or_named(read, write):
    path = write("a.jsonl", '{"Message": "hi", "category": "a", "title": "T", "team": "b"}\n')
    assert (read(path).texts, read(path).labels) == (["hi"], ["a"])
    named = read(path, text_columns=["title", "message"], label_column="team")
    assert (named.texts, named.labels) == (["T\nhi"], ["b"])


def test_bytes_come_back_from_base64(read, write):
    assert read(write("a.jsonl", '{"text_base64": "/2hp", "label": "a"}')).texts == [b"\xffhi"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"text": "cut', "not a JSON object"),
        ("[1]", "not a JSON object"),
        ('{"text": ' + "[" * 100_000, "not a JSON object"),
        ('{"message": "x", "label": "a"}', "the field 'text' is missing"),
        ('{"text": 5, "label": "a"}', "the field 'text' is not a string"),
        ('{"text": "x"}', "the label is missing"),
        ('{"text": "x", "label": ["a"]}', "the label is not a single value"),
        ('{"text": "x", "retract": true}', "a retraction needs an id"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_reported_with_its_number(read, write, caplog, line, reason):
    good = '{"text": "x", "label": "a"}\n'
    path = write("a.jsonl", f"{good}{line}\n{good}")
    with pytest.raises(InputError, match=f"line 2: {reason}"):
        read(path)
    assert read(path, skip_bad_rows=True).lines == [1, 3]
    assert f"line 2: {reason}" in caplog.text


@pytest.mark.parametrize("block", [1, 2, 7, 100, 10_000])
def test_an_array_is_read_in_pieces_of_any_size(read, write, monkeypatch, block):
    monkeypatch.setattr(open_file, "_BLOCK_CHARACTERS", block)
    texts = ['}{"', "\\", "]\n,[", "é" * 50]
    batch = read(write("a.json", json.dumps([{"text": text, "label": "a"} for text in texts], indent=1)))
    assert (batch.texts, batch.lines) == (texts, [2, 6, 10, 14])


@pytest.mark.parametrize("bad", ['{"text": 5}', "null", '{"text" "x"}'])
def test_a_bad_item_of_an_array_spoils_no_other(read, write, bad):
    path = write("a.json", f'[{{"text": "a"}},\n{bad},\n{{"text": "b"}}]')
    with pytest.raises(InputError, match="line 2"):
        read(path, label="a")
    assert read(path, label="a", skip_bad_rows=True).texts == ["a", "b"]


def test_an_array_that_is_cut_short_is_reported(read, write):
    with pytest.raises(InputError, match="line 2: not a JSON object"):
        read(write("a.json", '[{"text": "a"},\n{"text": "b'), label="a")


def test_commas_inside_a_text_are_not_counted_as_values(read, write):
    assert len(read(write("a.jsonl", json.dumps({"text": "a," * 1_100_000, "label": "a"})))) == 1


def test_a_dotted_path_names_a_nested_text_or_label(read, write):
    path = write("a.jsonl", '{"mail": {"body": "hi"}, "verdict": {"class": "a"}}')
    batch = read(path, text_columns=["mail.body"], label_column="verdict.class")
    assert (batch.texts, batch.labels) == (["hi"], ["a"])


def test_a_field_with_a_vague_name_is_announced(read, write, caplog):
    read(write("a.jsonl", '{"email": "a@example.com", "said": "hi", "type": "a"}'))
    assert "taking the field 'email' as the text" in caplog.text
    assert "taking the field 'type' as the label" in caplog.text


BROKEN_SECOND = '{"text": "a"},\n{"text": "b},\n{"text": "c"},\n{"text": "d"}\n'


def test_a_comma_after_the_first_line_does_not_let_a_bad_line_spoil_others(read, write):
    path = write("a.jsonl", BROKEN_SECOND)
    assert read(path, labels="ignored", skip_bad_rows=True).texts == ["a", "c", "d"]


def test_a_bad_object_in_an_array_is_reported_with_all_the_lines_that_it_spoils(read, write, caplog):
    read(write("a.json", f"[{BROKEN_SECOND}]"), labels="ignored", skip_bad_rows=True)
    assert "line 2: not a JSON object" in caplog.text
    assert "from here to line 5; skipped" in caplog.text
