"""Every command makes the same message of a record."""

import json
from pathlib import Path

import pytest

from consumers.events.decoding import LabelEvent
from consumers.events.submitted_labels import encode_submitted
from stream_nb import StreamNB

SPAM, HAM = "win free cash prize now", "lunch meeting agenda tomorrow"
# The settings, and a record in which any field that should not be read says the opposite.
SHAPES = {
    "named": ('text_field = "message"', lambda text, decoy: {"text": decoy, "message": text, "id": 7}),
    "nested": (
        'text_field = "mail.body"\nid_field = "mail.id"\ncarry = ["mail.id", "text", "absent"]',
        lambda text, decoy: {"text": decoy, "id": "decoy", "mail": {"body": text, "id": "m"}},
    ),
    "joined": (
        'text_field = ["size", "cc", "mail.body"]',
        lambda text, decoy: {"text": decoy, "size": 7, "mail": {"body": text}},
    ),
    "whole": ('text_field = "@value"', lambda text, _: {"text": "-", "more": text}),
    "raw": ('input_format = "raw"', lambda text, _: {"text": "-", "more": text}),
    "array": ('text_field = "1.log"', lambda text, _: [1.5, {"log": text}]),
}
RUN = "run --config c.toml --model model --until-idle"


def answers(predictions):
    return [{name: each.get(name) for name in ("id", "probabilities", "fields")} for each in predictions]


def parsed(output):
    """The output includes standard error, where a first use of a kernel is announced."""
    return [json.loads(line) for line in output.splitlines() if "compiling kernels" not in line]


@pytest.mark.parametrize("name", ["new", "new.jsonl", "new.log"])
@pytest.mark.parametrize("shape", SHAPES)
def test_classify_and_explain_answer_as_run_does(desk, shape, name):
    desk.command("train labels --model model")
    config, record = SHAPES[shape]
    Path("c.toml").write_text(config)
    desk.add(name, record(SPAM, HAM), record(HAM, SPAM))
    desk.command(f"{RUN} --input {name} --output out")
    assert [each["label"] for each in desk.read("out")] == ["spam", "ham"]
    flags = "--config c.toml --model model"
    assert answers(parsed(desk.command(f"classify {name} {flags}"))) == answers(desk.read("out"))
    explained = [each["probability"] for each in parsed(desk.command(f"explain {name} {flags}"))]
    assert explained == pytest.approx([each["probability"] for each in desk.read("out")])


@pytest.mark.parametrize("shape", SHAPES)
def test_run_reads_what_publish_wrote_with_the_same_settings(desk, shape):
    desk.command("train labels --model model")
    config, record = SHAPES[shape]
    Path("c.toml").write_text(config)
    desk.add("new", record(SPAM, HAM))
    Path("new.txt").write_text(HAM)
    desk.command("publish new new.txt --config c.toml --to in")
    classified = parsed(desk.command("classify new new.txt --config c.toml --model model"))
    desk.command(f"{RUN} --input in --output out")
    found = desk.read("out")
    assert [each["label"] for each in found] == ["spam", "ham"]
    if shape == "whole":
        # The plain line went into a JSON record, all of which is now the message.
        del found[1], classified[1]
    assert [each["probabilities"] for each in found] == [each["probabilities"] for each in classified]


def test_a_table_s_labels_are_published_when_the_whole_record_is_the_message(desk):
    Path("c.toml").write_text('text_field = "@value"')
    Path("own.csv").write_text(f"text,label\n{SPAM},spam\n{HAM},ham\n")
    desk.command("publish own.csv --config c.toml --to own")
    desk.command(f"{RUN} --labels own")
    assert desk.counts() == {"spam": 1, "ham": 1}


def test_a_json_log_without_the_text_field_is_read_line_by_line(desk):
    Path("c.toml").write_text('text_field = "said"')
    desk.add("app.log", line := '{"level": "warn", "event": "disk full"}')
    desk.command("publish app.log --config c.toml --to events")
    assert [event["said"] for event in desk.read("events")] == [line]


def test_an_event_as_the_argument_of_explain_is_read_by_the_settings(desk):
    desk.command("train labels --model model")
    Path("c.toml").write_text('text_field = "message"')
    event = '{"text":"lunch,meeting,agenda","message":"cash"}'
    assert json.loads(desk.command(f"explain {event} --config c.toml --model model"))["label"] == "spam"


def test_a_table_has_the_columns_that_the_settings_name(desk):
    desk.command("train labels --model model")
    Path("c.toml").write_text('text_field = "said"\nid_field = "n"\ncarry = ["who", "absent"]')
    Path("new.csv").write_text(f"n,text,said,who\n1,{HAM},{SPAM},ann\n")
    (found,) = parsed(desk.command("classify new.csv --config c.toml --model model"))
    assert (found["id"], found["label"], found["fields"]) == ("1", "spam", {"who": "ann", "absent": None})


LABEL_SETTINGS = """text_field = "mail.body"
id_field = "mail.id"
label_field = "verdict"
timestamp_field = "mail.at"
"""


def add_labels_with_decoys(desk):
    Path("c.toml").write_text(LABEL_SETTINGS)
    for n in range(30):
        text, label = (SPAM, "spam") if n % 2 else (HAM, "ham")
        mail = {"body": text, "id": n, "at": 100}
        desk.add("own", {"text": "decoy", "label": "decoy", "id": 0, "mail": mail, "verdict": label})


@pytest.mark.parametrize("published", [False, True])
def test_train_learns_what_run_learns(desk, published):
    add_labels_with_decoys(desk)
    for id, at in (0, 50), (2, 150):
        desk.add("own", {"mail": {"body": HAM, "id": id, "at": at}, "verdict": "late", "timestamp": 200 - at})
    desk.add("own", {"mail": {"body": SPAM, "id": 1}, "retract": "true"})
    if published:
        Path("own").rename("original")
        desk.command("publish original --config c.toml --to own")
    desk.add("own", encode_submitted(LabelEvent(SPAM, "posted", "junk")).value.decode())
    desk.command(f"{RUN} --labels own")
    desk.command("train own --config c.toml --model trained")
    assert desk.counts() == {"ham": 14, "spam": 14, "late": 1, "junk": 1}
    assert desk.table(StreamNB.load("trained")) == desk.table()


@pytest.mark.parametrize(
    "config",
    [
        LABEL_SETTINGS,
        'text_field = "payload.text"',
        'text_field = "body"\ncategorical = ["host"]',
        'label_field = "verdict"\nid_field = "event_id"\ntimestamp_field = "at"',
        'id_field = "@key"\ntimestamp_field = "@header:at"',
    ],
)
def test_a_file_without_the_fields_of_the_settings_is_read_by_the_usual_names(desk, config):
    Path("c.toml").write_text(config)
    desk.add("own", {"id": "a", "text": SPAM, "label": "spam", "timestamp": 200})
    desk.add("own", {"id": "a", "text": SPAM, "label": "outdated", "timestamp": 100})
    desk.add("own", {"id": "b", "text": HAM, "label": "ham"})
    desk.command("train own --config c.toml --model model")
    expected = StreamNB().partial_fit([SPAM, HAM], ["spam", "ham"])
    assert desk.counts() == {"spam": 1, "ham": 1}
    assert desk.table() == desk.table(expected)


def test_one_record_without_the_text_field_does_not_change_how_the_rest_are_read(desk):
    Path("c.toml").write_text('text_field = "mail.body"')
    desk.add("new", {"text": HAM}, {"text": HAM, "mail": {"body": SPAM}})
    desk.command("publish new --config c.toml --to events --skip-bad-rows")
    assert [event["mail"]["body"] for event in desk.read("events")] == [SPAM]


@pytest.mark.parametrize("first", ["train", "run"])
def test_labels_count_once_when_their_file_lacks_the_id_field(desk, first):
    Path("c.toml").write_text('id_field = "event_id"')
    desk.add("own", {"id": "a", "text": SPAM, "label": "spam"}, {"id": "b", "text": HAM, "label": "ham"})
    commands = ["train own --config c.toml --model model", f"{RUN} --labels own"]
    for command in commands if first == "train" else reversed(commands):
        desk.command(command)
    assert desk.counts() == {"spam": 1, "ham": 1}


def test_a_table_that_has_only_the_subject_of_the_settings_is_read_with_its_text(desk):
    Path("c.toml").write_text('text_field = ["subject", "body"]')
    Path("new.csv").write_text(f"subject,message\nhello,{SPAM}\n")
    desk.command("publish new.csv --config c.toml --to events")
    (event,) = desk.read("events")
    assert event["subject"] == f"hello\n{SPAM}"


def test_train_reads_the_attributes_of_a_submitted_label(desk):
    desk.add("own", encode_submitted(LabelEvent({"text": SPAM, "host": "web"}, "m", "spam")).value.decode())
    desk.run(labels="own", classifier={"categorical": ["host"]})
    desk.command("train own --categorical host --model trained")
    assert desk.table(StreamNB.load("trained")) == desk.table()


def test_evaluate_reads_labels_by_the_settings(desk):
    add_labels_with_decoys(desk)
    assert json.loads(desk.command("evaluate own --test own --config c.toml --json"))["accuracy"] == 1
    Path("c.toml").write_text(LABEL_SETTINGS + 'allowed_labels = ["ham", "junk"]')
    assert "line 2: the label 'spam' is not in allowed" in desk.command("evaluate own --config c.toml", 1)


EVENTS = [
    {"text": SPAM + " \ud83d", "label": "spam", "n": {"a": [1]}},
    {"text": HAM + " }", "label": "ham"},
] * 5
LINES = [json.dumps(event) for event in EVENTS]
WRITERS = {
    "a cut emoji": "\n".join(LINES),
    "NaN": "\n".join(json.dumps(event | {"a": float("nan"), "b": float("-inf")}) for event in EVENTS),
    "a huge number": "\n".join(line[:-1] + ', "a": 1e999}' for line in LINES),
    "a raw tab": "\n".join(LINES).replace("free ", "free\t"),
    "nginx's escapes": "\n".join(LINES).replace("free ", "\\x66ree\\x20"),
    "an array": json.dumps(EVENTS),
    "an indented array": json.dumps(EVENTS, indent=4),
    "an indented array with CRLF": json.dumps(EVENTS, indent="\t").replace("\n", "\r\n"),
    "an array with an object to a line": "[\n" + ",\n".join(LINES) + "\n]\n",
    "an array whose brackets share lines": "[" + ",\n".join(LINES) + "]",
    "Jackson's array": "[ " + ", ".join(json.dumps(event, indent=2) for event in EVENTS) + " ]",
    "an array to a line": f"{json.dumps(EVENTS[:4])}\n{json.dumps(EVENTS[4:])}\n",
    "an array after a line": f"{LINES[0]}\n{json.dumps(EVENTS[1:])}\n",
    "indented objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "no separators": "".join(LINES),
    "RFC 7464": "".join(f"\x1e{line}\n" for line in LINES),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_json_as_programs_write_it_is_read_by_train_classify_and_run(desk, writer):
    for name in "own", "in":
        Path(name).write_bytes(WRITERS[writer].encode())
    desk.command("train own --model trained")
    desk.run(labels="own", batch_size=3)
    expected = StreamNB().partial_fit([SPAM + " \ufffd", HAM + " }"] * 5, ["spam", "ham"] * 5)
    assert desk.table() == desk.table(StreamNB.load("trained")) == desk.table(expected)
    assert answers(desk.read("out")) == answers(parsed(desk.command("classify in --model model")))
    assert len(desk.read("out")) == 10
    assert not desk.read("out.dead-letters")
    desk.run(labels="own")
    assert (len(desk.read("out")), desk.table()) == (10, desk.table(expected))


@pytest.mark.parametrize("first", ["train", "run"])
@pytest.mark.parametrize("writer", list(WRITERS)[5:])
def test_labels_count_once_when_train_and_run_read_json_of_any_layout(desk, writer, first):
    Path("own").write_bytes(WRITERS[writer].encode())
    commands = ["train own --model model", "run --labels own --model model --until-idle"]
    for command in commands if first == "train" else reversed(commands):
        desk.command(command)
    assert desk.counts() == {"spam": 5, "ham": 5}
    assert not desk.read("own.dead-letters")


def test_an_object_that_is_never_closed_swallows_no_line_after_it(desk):
    desk.add("in", "{", '  "text": "cut', {"text": SPAM}, {"text": HAM})
    desk.run()
    assert (len(desk.read("out")), len(desk.read("out.dead-letters"))) == (2, 1)


def test_an_indented_object_waits_for_its_end(desk):
    desk.add("in", {"text": HAM}, "{", f'  "text": "{SPAM}"')
    desk.run()
    desk.add("in", "}")
    desk.run()
    assert [each["label"] for each in desk.read("out")] == ["ham", "spam"]
    assert not desk.read("out.dead-letters")
