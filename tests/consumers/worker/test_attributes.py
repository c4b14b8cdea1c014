import json
from pathlib import Path

import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from consumers.events.decoding import InputDecoder, LabelEvent
from consumers.events.submitted_labels import LabelStreamDecoder, encode_submitted
from consumers.settings import WorkerSettings
from consumers.transports.interface import Record, TopicSource
from stream_nb import StreamNB
from stream_nb.inputs.messages import MissingFieldCheck

FIELDS = {"categorical": ["host.name"], "numeric": ["ms"]}
FLAGS = "--categorical host.name --numeric ms"
ROWS = [("ok", "web-1", 20 + n) for n in range(20)] + [("slow", "web-2", 900 + 50 * n) for n in range(20)]
EVENTS = [{"label": label, "text": "GET /", "host": {"name": host}, "ms": ms} for label, host, ms in ROWS]
TABLE = "Label,Text,Host.Name,MS\n" + "".join(f"{label},GET /,{host},{ms}\n" for label, host, ms in ROWS)


def learned(desk, model=None):
    """The counts, and what the model makes of the numbers."""
    model = StreamNB.load("model") if model is None else model
    return desk.table(model), model.state().arrays["numbers.moments"].tolist()


@pytest.fixture
def expected(desk):
    messages = [{"text": "GET /", "host.name": host, "ms": ms} for _, host, ms in ROWS]
    return learned(desk, StreamNB(**FIELDS).fit(messages, [label for label, *_ in ROWS]))


def test_the_service_learns_and_scores_fields_and_a_snapshot_names_them(desk, expected):
    desk.add("events", *EVENTS)
    desk.run(labels="events", classifier=FIELDS)
    assert learned(desk) == expected
    desk.add("in", {"ms": 1200}, {"host.name": "WEB-1", "ms": None}, {"text": "GET /", "ms": "25"})
    desk.add("in", {"ms": "fast"}, {"host": {"name": ["a"]}}, {"other": 1})
    desk.run(labels=None)
    assert [each["label"] for each in desk.read("out")] == ["slow", "ok", "ok"]
    causes = [each["cause"] for each in desk.read("out.dead-letters")]
    assert causes == ["bad_field", "bad_field", "missing_field"]


def test_corrections_of_fields_are_exact_across_restarts(desk, expected):
    stray = {"id": "stray", "ms": 5}
    desk.add("events", *EVENTS[:-1], EVENTS[-1] | {"id": 1, "label": "ok"}, stray | {"label": "slow"})
    desk.run(labels="events", classifier=FIELDS)
    desk.add("events", EVENTS[-1] | {"id": 1}, stray | {"retract": True})
    desk.run(labels="events")
    assert learned(desk) == expected


def test_a_worker_adopts_no_model_whose_fields_it_does_not_read(desk, caplog):
    with desk.running():
        StreamNB(numeric=["ms"]).fit([{"ms": 1}], ["other"]).save("model/")
        desk.wait(lambda: "the snapshot has numeric = ('ms',)" in caplog.text)
        assert desk.ask(desk.spam)["label"] == "spam"


def test_a_field_that_never_comes_is_reported(desk, caplog):
    desk.add("events", *EVENTS * (MissingFieldCheck.PATIENCE // len(EVENTS) + 1))
    desk.run(labels="events", classifier={"numeric": ["ms", "sm"]})
    desk.add("few.jsonl", *EVENTS)
    assert "few.jsonl: none of 40 records has the field 'sm'" in (
        desk.command("train few.jsonl --model model") + caplog.text
    )
    assert caplog.text.count("labels: none of 1000 records has the field") == 1


def test_a_posted_label_keeps_fields_that_came_from_headers():
    classifier = {"categorical": ["@header:zone", "label"], "numeric": ["ms"]}
    settings, source = WorkerSettings(classifier=classifier), TopicSource("in", 0, 0)
    record = Record(b'{"ms": 3, "label": "x"}', source, headers=[("zone", b"eu")])
    (message,), _, _ = InputDecoder(settings).decode([record])
    posted = encode_submitted(LabelEvent(message.text, "m1", "ok"))
    (event,), _, _ = LabelStreamDecoder(settings).decode([Record(posted.value, source, key=posted.key)])
    assert (event.label, event.text) == ("ok", {"text": "", "@header:zone": "eu", "label": "x", "ms": 3})


def test_a_table_json_lines_and_their_events_are_the_same_messages(desk, expected):
    Path("a.csv").write_text(TABLE)
    desk.add("b.log", *reversed(EVENTS))
    desk.command(f"train a.csv --model model {FLAGS}")
    assert learned(desk) == expected
    desk.command("train b.log --model model")
    desk.command(f"publish a.csv --to events {FLAGS}")
    desk.command(f"run --labels events --model fresh --until-idle {FLAGS}")
    desk.run(labels="events")
    assert learned(desk) == learned(desk, StreamNB.load("fresh")) == expected


def test_files_that_share_a_row_can_be_merged(desk):
    desk.add("a.jsonl", *EVENTS[:21])
    desk.add("b.jsonl", *EVENTS[20:])
    for name in "ab":
        desk.command(f"train {name}.jsonl --model {name} {FLAGS}")
    desk.command("snapshot merge a b --model model")
    assert desk.counts() == {"ok": 20, "slow": 21}


def test_a_table_of_numbers_alone_equals_gaussian_nb(desk, monkeypatch):
    numbers, species = load_iris(return_X_y=True)
    rows = (f"{','.join(map(str, row))},kind{label}\n" for row, label in zip(numbers, species, strict=True))
    Path("iris.csv").write_text("a,b,c,type,species\n" + "".join(rows))
    monkeypatch.setenv("STREAM_NB_SCORING", "multinomial")
    desk.command("train iris.csv --model model --numeric a,b,c,type")
    lines = [line for line in desk.command("classify iris.csv --model model").splitlines() if "kind" in line]
    wanted = GaussianNB().fit(numbers, species).predict_proba(numbers).max(axis=1)
    assert [json.loads(line)["probability"] for line in lines] == pytest.approx(wanted, abs=1e-4)


def test_explain_and_evaluate_read_fields(desk):
    Path("a.csv").write_text(TABLE)
    desk.command(f"train a.csv --model model {FLAGS}")
    explained = json.loads(desk.command('explain {"host":{"name":"web-2"},"ms":1200} --model model'))
    assert {each["token"] for each in explained["tokens"]} == {"host.name=web-2", "ms=1200"}
    Path("wrong.csv").write_text("label,host.name,ms\nok,web-2,1234\nok,web-1,\n")
    for start in f"a.csv {FLAGS}", "--model model":
        figures = json.loads(desk.command(f"evaluate {start} --test wrong.csv --json --report page.html"))
        assert figures["accuracy"] == 0.5
        assert "host.name=web-2 ms=1234" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csv", TABLE + "ok,GET /,web-1,fast\n", "a.csv, line 42: the numeric field 'ms'"),
        ("a.csv", "label,text,ms\nok,GET /,1\n", "no column for the attribute 'host.name'"),
        ("a.jsonl", '{"label": "ok", "ms": 1}\n{"label": "ok", "ms": []}\n', "line 2: the numeric field"),
        ("a.jsonl", '{"label": "ok", "other": 1}\n', "line 1: the field 'text' is missing"),
    ],
    ids=["cell", "column", "field", "nothing"],
)
def test_a_bad_attribute_is_named_with_its_place(desk, name, content, reason):
    Path(name).write_text(content)
    assert reason in desk.command(f"train {name} --model model {FLAGS}", status=1)
