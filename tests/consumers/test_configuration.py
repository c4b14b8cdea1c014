import re
from pathlib import Path

import pytest

from consumers.configuration import NAMES, load_settings
from consumers.events.decoding import InputDecoder, LabelDecoder
from consumers.transports.interface import Record, TopicSource
from stream_nb.errors import SettingsError
from stream_nb.settings import check_settings

ROOT = Path(__file__).parents[2]
SAMPLES = {
    "files.toml": {"value": b'{"text": "hello", "label": "ham"}'},
    "kafka-logs.toml": {
        "value": b'{"message": "hello", "label": "ham", "@timestamp": "2026-01-01T00:00:00Z"}'
    },
    "kafka-mail.toml": {"value": b"hello", "key": b"m1", "headers": [("label", b"ham")]},
}


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **flags):
        (tmp_path / "settings.toml").write_text(text, encoding)
        return load_settings(tmp_path / "settings.toml", **flags)

    return load


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.toml")), ids=lambda path: path.name)
def test_each_example_loads_and_reads_the_records_that_it_describes(path):
    settings = load_settings(path)
    check_settings(settings.classifier)
    records = [Record(source=TopicSource("t", 0, 0), **SAMPLES[path.name])]
    assert LabelDecoder(settings).decode(records)[0][0].label == "ham"
    assert InputDecoder(settings).decode(records)[0][0].text in ("hello", b"hello")


def test_the_manual_lists_every_setting():
    assert set(NAMES) <= set(re.findall(r"`\[?(\w+)\]?`", (ROOT / "docs/configuration.md").read_text()))


def test_flags_outrank_variables_which_outrank_the_file(load, monkeypatch):
    monkeypatch.setenv("STREAM_NB_OUTPUT", "variable")
    monkeypatch.setenv("STREAM_NB_INPUT", "variable-in")
    monkeypatch.setenv("STREAM_NB_THRESHOLD", '{"Spam": 0.99}')
    settings = load('labels = "file"\noutput = "file"\ninput = "file-in"', inputs=["flag"], labels=None)
    assert (settings.labels, settings.output, settings.inputs) == ("file", "variable", ("flag",))
    assert settings.classifier == {"threshold": {"spam": 0.99}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(load, encoding):
    assert load('labels = "é"\r\n', encoding).labels == "é"


def test_commas_separate_topics_but_not_files():
    assert load_settings(input="a,b", output="o", bootstrap="127.0.0.1:1").inputs == ("a", "b")
    assert load_settings(input="a,b", output="o").inputs == ("a,b",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lables = "x"', "did you mean 'labels'"),
        ("labels = ", "not valid TOML"),
        ("batch_size = 0", "batch_size = 0"),
        ('input = "a"', "go together"),
        ('input = "a"\noutput = "b"\nroutes = {spam = "a"}', "both 'a'"),
        ('labels = "a"\nlabel_format = "raw"', "need Kafka"),
        ('bootstrap = "b"\ninput_format = "registry"', "needs schema_registry"),
        ('[kafka]\nsasl.password = "x"', "put quotes"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(SettingsError, match=message):
        load(text)


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("STREAM_NB_LABLES", "x")
    with pytest.raises(SettingsError, match="did you mean 'STREAM_NB_LABELS'"):
        load_settings()


def test_secrets_come_from_variables_too_and_are_never_shown(load, monkeypatch):
    monkeypatch.setenv("STREAM_NB_KAFKA__B", "hunter3")
    settings = load('schema_registry = "http://u:hunter4@r"\n[kafka]\na = "hunter2"\nb = "x"')
    assert settings.kafka == {"a": "hunter2", "b": "hunter3"}
    assert "hunter" not in f"{settings!r} {settings} {settings.model_dump_json()}"
    for wrong in ('[kafka]\na = ["hunter2"]', 'kafka = "hunter2"', 'input = "a"\n[kafka]\na = "hunter2"'):
        with pytest.raises(SettingsError) as caught:
            load(wrong)
        assert "hunter" not in str(caught.value)
