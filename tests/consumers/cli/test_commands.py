import json
import os
import pty
import random
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from consumers.cli import app
from stream_nb import StreamNB
from stream_nb.snapshots import SnapshotFolder, load_state

COMMAND = [sys.executable, "-m", "consumers.cli"]
TABLE = "label,text\n" + "".join(f"ham,see you at lunch {w}\nSpam,win a cash prize {w}\n" for w in "abcdefgh")
MAIL = "From: a@example.com\nSubject: {}\n\nThe body\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trained():
    Path("a.csv").write_text(TABLE)
    succeed("train a.csv --model m")


def invoke(line, *more, input=None):
    return CliRunner().invoke(app, [*line.split(), *more], input=input, catch_exceptions=False)


def succeed(line, *more, input=None):
    result = invoke(line, *more, input=input)
    assert result.exit_code == 0, result.output
    return result.stdout


def fail(line, input=None):
    result = invoke(line, input=input)
    assert result.exit_code == 1
    [reason] = result.stderr.splitlines()
    return reason


def parsed(lines):
    return [json.loads(line) for line in lines.splitlines()]


def counts(model="m"):
    header = load_state(model).header
    return {label: count for label, count in zip(header.labels, header.examples, strict=True) if count}


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "100", "TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        output = b""
        # Linux reports the other side's exit as an error.
        with suppress(OSError):
            while data := os.read(ours, 65536):
                output += data
    os.close(ours)
    assert process.returncode == 0, output
    return output.decode()


def test_a_retraction_is_not_reported_as_learned_before():
    Path("a.jsonl").write_text('{"id": 1, "text": "ok", "label": "ham"}\n')
    Path("b.jsonl").write_text('{"id": 1, "text": "ok", "label": "ham", "retract": true}\n')
    succeed("train a.jsonl --model m")
    output = succeed("train b.jsonl --model m")
    assert "1 was a retraction" in output
    assert "learned before" not in output


def test_training_twice_counts_once_and_repeats_within_a_file_all_count():
    Path("a.txt").write_text("ok\nok\nok\nfine\n")
    succeed("train a.txt --label ham --model m")
    assert "4 had been learned before" in succeed("train a.txt --label ham --model m")
    assert counts() == {"ham": 4}
    succeed("train - --label ham --model m", input="new\nfine\nok\nok\nok\nok\n")
    assert counts() == {"ham": 6}
    assert SnapshotFolder("m").newest_generation() == 3


def test_a_mail_saved_from_its_mailbox_moves_to_its_new_label():
    envelope = "From a@example.com Sat Jan  2 10:00:00 2027\nStatus: O\n"
    Path("inbox").write_text("".join(f"{envelope}{MAIL.format(subject)}\n" for subject in "abc"))
    Path("b.eml").write_text(MAIL.format("b"), newline="\r\n")
    succeed("train inbox --label ham --model m")
    succeed("train b.eml --label spam --model m")
    assert counts() == {"ham": 2, "spam": 1}
    assert load_state("m").header.settings["kind"] == "mail"


def test_a_given_kind_outranks_the_file_and_cannot_change_later():
    Path("a.eml").write_text(MAIL.format("a"))
    succeed("train a.eml --label ham --model m --kind text")
    assert load_state("m").header.settings["kind"] == "text"
    assert "kind" in fail("train a.eml --label ham --model m --kind mail")


def test_label_events_settle_conflicts_as_in_the_service():
    events = [
        {"id": "1", "text": "a", "label": "ham"},
        {"id": "1", "text": "a", "label": "spam", "automatic": True},
        {"id": "2", "text": "b", "label": "ham", "timestamp": "2027-01-02T00:00:00Z"},
        {"id": "2", "text": "b", "label": "spam", "timestamp": "2027-01-01T00:00:00Z"},
        {"id": "3", "text": "c", "label": "spam"},
        {"id": "3", "text": "c", "retract": True},
    ]
    succeed("train - --model m", input="\n".join(map(json.dumps, events)))
    assert counts() == {"ham": 2}


@pytest.mark.usefixtures("trained")
def test_a_bad_row_leaves_the_model_as_it_was():
    Path("b.csv").write_text("label,text\n" + "ham,more\n" * 5000 + "oops\n")
    assert "b.csv, line 5002" in fail("train b.csv --model m")
    assert counts() == {"ham": 8, "spam": 8}
    succeed("train b.csv --model m --skip-bad-rows")
    assert counts() == {"ham": 5008, "spam": 8}


def test_a_text_column_mistaken_for_the_label_is_refused():
    Path("a.csv").write_text("label,text\n" + "".join(f"message {n},ham\n" for n in range(3000)))
    assert "swapped" in fail("train a.csv --model m")
    Path("a.csv").write_text("label,text\n" + "".join(f"{n},see you soon\n" for n in range(3000)))
    assert "max_classes" in fail("train a.csv --model m")
    assert SnapshotFolder("m").entries() == []


def test_training_obeys_the_configuration():
    Path("a.csv").write_text(TABLE + "spma,a slip\n")
    Path("c.toml").write_text('allowed_labels = ["ham", "spam"]')
    assert "line 18: the label 'spma'" in fail("train a.csv --model m --config c.toml")


def test_an_empty_file_makes_no_model():
    assert "no messages" in fail("train - --model m", input="")
    assert "no model at m" in fail("classify - --model m", input="hello")


@pytest.mark.parametrize(("name", "ham"), [("SMSSpamCollection.gz", 4827), ("spam.csv.gz", 4825)])
def test_the_sms_files_train_as_they_are(corpora, name, ham):
    succeed("train --model m", str(corpora / "sms" / name))
    assert counts() == {"ham": ham, "spam": 747}


@pytest.mark.usefixtures("trained")
def test_classify_writes_a_prediction_per_message_and_no_text():
    output = succeed("classify - --model m", input="lunch at one\n\na cash prize\n")
    ham, spam = parsed(output)
    assert (ham["label"], spam["label"], spam["source"]) == ("ham", "spam", {"file": "-", "line": 3})
    assert spam["probability"] == spam["probabilities"]["spam"] > 0.5
    assert "lunch" not in output


@pytest.mark.usefixtures("trained")
def test_classify_keeps_ids_and_order_across_batches():
    texts = ["lunch", "cash prize", "see you"] * 3000
    events = "".join(json.dumps({"id": f"m{n}", "text": text}) + "\n" for n, text in enumerate(texts))
    answers = [(p["id"], p["label"]) for p in parsed(succeed("classify - --model m", input=events))]
    assert answers == [(f"m{n}", "spam" if n % 3 == 1 else "ham") for n in range(9000)]


@pytest.mark.usefixtures("trained")
def test_classify_takes_its_threshold_from_the_environment(monkeypatch):
    for threshold, status in (("0.5", "sure"), ("1", "unsure")):
        monkeypatch.setenv("STREAM_NB_THRESHOLD", threshold)
        assert parsed(succeed("classify - --model m", input="lunch and a prize, cash"))[0]["status"] == status


@pytest.mark.usefixtures("trained")
def test_a_terminal_gets_a_table_with_no_control_characters():
    Path("b.txt").write_text("cash \x1b]0;x\x07 \x9b2J \u202eprize [red]\n")
    header, row = on_a_terminal("classify", "b.txt", "--model", "m").splitlines()
    assert header.split() == ["label", "status", "p", "where", "message"]
    assert row.startswith("spam")
    assert row.endswith(r"cash \x1b]0;x\x07 \x9b2J \u202eprize [red]")
    explained = on_a_terminal("explain", "b.txt", "--model", "m")
    assert "(prior)" in explained
    assert explained.replace("\r\n", "").isprintable()


def test_an_explanation_adds_up_and_says_why_a_likely_label_is_unsure(mislabelled):
    succeed("train - --model m", input="\n".join(map(json.dumps, mislabelled)))
    text = "lunch meeting: quarks gluons bosons muons leptons hadrons mesons baryons photons"
    explained = on_a_terminal("explain", text, "--model", "m", "--top", "2")
    *parts, total = map(float, re.findall(r"(?m)^ +([+-][\d.]+) ", explained))
    assert sum(parts) == pytest.approx(total, abs=0.005)
    assert "(a length of 25 tokens)" in explained
    assert "Unsure whatever the probability: too little" in explained


def test_wrong_labels_are_pointed_out_only_if_there_are_some(mislabelled):
    for name, events in ("bad", mislabelled), ("good", [e for n, e in enumerate(mislabelled) if n % 10]):
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert "look wrong" not in succeed("train good.jsonl --model good")
    summary = succeed("train bad.jsonl --model bad")
    share = json.loads(succeed("snapshot show --model bad --json --top 0"))["wrong_label_share"]
    assert 0.05 < share < 0.15
    assert f"If the model works, about {share:.1%} of its labels look wrong" in summary
    assert f"If the model works, about {share:.1%} of its labels look wrong" in succeed(
        "snapshot show --model bad"
    )


@pytest.mark.parametrize("spam_share", [0.15, 0.5])
def test_labels_that_ignore_the_texts_are_not_called_mostly_right(mislabelled, spam_share):
    chance = random.Random(1)
    events = (event | {"label": "spam" if chance.random() < spam_share else "ham"} for event in mislabelled)
    Path("shuffled.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert "\nAbout" not in succeed("train shuffled.jsonl --model m")
    shown = succeed("snapshot show --model m")
    assert "look wrong" not in shown
    # A model that never recognises the rare label gives no estimate at all.
    assert ("little to do with the texts" in shown) == (spam_share == 0.5)


def test_a_format_1_model_learns_on_and_merges_only_with_its_like():
    stored = Path(__file__).parents[2] / "stream_nb/stored/format-1/text.safetensors"
    before = sum(load_state(stored).header.examples)
    Path("a.csv").write_text(TABLE)
    Path("labels").write_text('{"text": "one more", "label": "ham"}\n')
    succeed("snapshot merge --model m", str(stored))
    succeed("train a.csv --model m")
    service = "run --labels labels --model m --until-idle"
    subprocess.run([*COMMAND, *service.split()], check=True, capture_output=True)
    assert sum(counts().values()) == before + 17
    assert "token channels: words, shapes, pairs\n" in succeed("snapshot show --model m")
    succeed("train - --label ham --model new", input="another")
    assert "train one model on the other's messages" in fail("snapshot merge m --model new")


def test_training_on_a_terminal_shows_progress():
    Path("a.csv").write_text(TABLE)
    assert "100%" in on_a_terminal("train", "a.csv", "--model", "m")


@pytest.mark.usefixtures("trained")
def test_a_closed_pipe_ends_it_quietly():
    Path("b.txt").write_text("lunch\n" * 50_000)
    arguments = [*COMMAND, "classify", "b.txt", "--model", "m"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.usefixtures("trained")
def test_explain_takes_a_text_or_a_file():
    Path("b.txt").write_text("win a cash prize")
    typed, stored = parsed(succeed("explain --model m --top 2", "win a cash prize", "b.txt"))
    assert typed == stored
    assert (typed["label"], len(typed["tokens"])) == ("spam", 2)
    assert "c.txt: no such file" in fail("explain c.txt --model m")


def test_published_files_teach_the_service_what_train_would():
    Path("a.csv").write_text(TABLE + "ham,see you at lunch a\n")
    Path("a.eml").write_bytes(MAIL.format("caf\xe9 lunch").encode("latin-1"))
    for _ in range(2):
        succeed("publish a.csv --to labels")
    succeed("publish a.eml --to input")
    service = "run --labels labels --input input --output output --model m --until-idle"
    subprocess.run([*COMMAND, *service.split()], check=True, capture_output=True)
    assert counts() == {"ham": 9, "spam": 8}
    assert [answer["id"] for answer in parsed(Path("output").read_text())] == ["a.eml:1"]


def test_publish_keeps_other_fields_and_sends_nothing_from_a_bad_file():
    event = {"id": "1", "text": "x", "label": "ham", "automatic": True}
    assert "line 2" in fail("publish - --to labels", input=json.dumps(event) + "\n{oops\n")
    succeed("publish - --to labels", input=json.dumps(event))
    assert parsed(Path("labels").read_text()) == [event]


@pytest.mark.usefixtures("trained")
def test_snapshots_are_listed_newest_first_and_shown():
    succeed("train - --label ham --model m", input="one more")
    newest, older = parsed(succeed("snapshot list --model m --json"))
    assert (newest["generation"], newest["messages"], older["messages"]) == (2, 17, 16)
    assert json.loads(succeed("snapshot show --model m --json"))["examples"] == {"ham": 9, "spam": 8}
    assert re.search(r"8  ham", succeed("snapshot show --model m", older["name"]))
    Path("m", newest["name"]).write_bytes(b"cut")
    assert "unusable" in succeed("snapshot list --model m").splitlines()[1]
    assert succeed("snapshot show --model m").startswith(older["name"])
    assert "no snapshot in other" in fail("snapshot list --model other")


def test_the_demo_shows_improvement_a_correction_and_a_snapshot():
    output = succeed("demo")
    right = [int(count) for count in re.findall(r"^ +\d+ +(\d+) +\d+  #", output, re.MULTILINE)]
    assert right[0] < right[-1] >= 36
    assert re.findall(r"-> (\w+)", output) == ["spam", "ham"]
    assert re.search(r"\.safetensors.* 51  ham\s+50  spam", output, re.DOTALL)
    assert list(Path().iterdir()) == []


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"],
        check=True,
        capture_output=True,
        text=True,
    )
    loaded = {line.split()[-1] for line in imports.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "pydantic", "rich", "kafka", "chardet"}


def test_a_date_in_another_form_stops_only_a_model_that_ages(monkeypatch, caplog):
    Path("dated.jsonl").write_text('{"text": "hi", "label": "ham", "timestamp": "04/01/2027"}')
    assert "ham (+1)" in succeed("train dated.jsonl --model m")
    assert "dated.jsonl: timestamps that are neither" in caplog.text
    monkeypatch.setenv("STREAM_NB_HALF_LIFE", "86400")
    assert "line 1: the timestamp" in fail("train dated.jsonl --model ageing")


def test_publish_does_not_append_to_the_file_that_it_reads():
    Path("a.csv").write_text(TABLE)
    assert "one of the files to read" in fail("publish a.csv --to ./a.csv")
    assert Path("a.csv").read_text() == TABLE


def test_a_message_that_reads_like_a_path_can_be_explained(trained):
    assert "add a space" in fail("explain cash/prize --model m")
    assert json.loads(succeed("explain --model m", "cash/prize "))["label"] == "spam"


def test_training_keeps_the_classes_of_a_model_made_in_python():
    StreamNB().fit(["win", "lunch"], ["Spam", "Ham"]).save("m/")
    Path("a.csv").write_text(TABLE)
    succeed("train a.csv --model m")
    header = load_state("m").header
    assert (header.labels, header.examples) == (["Spam", "Ham"], [9, 9])
