import json
import os
import shutil
import stat

import pytest
from typer.testing import CliRunner

from consumers.cli import app
from stream_nb import StreamNB

STREAM = [("win a free prize", "spam"), ("lunch at noon today", "ham")] * 20


@pytest.fixture
def file_of(tmp_path):
    def write(rows, name="stream.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
        return path

    return write


def evaluate(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def figures(*arguments):
    result = evaluate(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_every_message_counts_and_a_delay_costs_errors(file_of):
    prompt, late = figures(file_of(STREAM)), figures(file_of(STREAM), "--delay", 10)
    assert prompt["messages"] == late["messages"] == 40
    assert late["not_ready"] == prompt["not_ready"] + 10
    assert late["errors"] > prompt["errors"] >= 2


def test_mistakes_only_does_not_learn_from_right_answers(file_of):
    known = STREAM * 13
    stream = file_of([*known, *[("win a free prize zebra", "spam")] * 20, ("zebra", "spam")])
    full, mistakes_only = figures(stream), figures(stream, "--mistakes-only")
    assert mistakes_only["log_loss"] > full["log_loss"]


def test_a_test_file_is_scored_and_never_learned(file_of):
    test = file_of([("win a free prize", "ham")] * 100 + [("lunch at noon today", "ham")], "test.jsonl")
    result = evaluate(file_of(STREAM), "--test", test)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["accuracy", "0.99%", "100", "wrong", "of", "101"] in rows
    assert ["ham", "101", "100.00%", "0.99%", "-"] in rows
    assert ["ham", "1", "100"] in rows


def test_settings_come_from_the_configuration(file_of, tmp_path):
    (tmp_path / "config.toml").write_text("min_examples = 15")
    assert figures(file_of(STREAM), "--config", tmp_path / "config.toml")["not_ready"] == 30


def test_a_saved_model_keeps_its_own_labels_and_is_not_changed(file_of, tmp_path):
    model = StreamNB()
    model.partial_fit([text for text, _ in STREAM], [label.upper() for _, label in STREAM])
    model.save(f"{tmp_path}/model/")
    before = {path: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    assert figures("--model", tmp_path / "model", "--test", file_of(STREAM))["errors"] == 0
    assert figures(file_of(STREAM), "--model", tmp_path / "model")["errors"] == 0
    assert {path: path.read_bytes() for path in (tmp_path / "model").iterdir()} == before


def test_messages_sorted_by_label_are_pointed_out_and_can_be_shuffled(file_of, caplog):
    path = file_of(sorted(STREAM))
    shuffled = figures(path, "--shuffle")
    assert "sorted by label" not in caplog.text
    assert figures(path)["not_ready"] > shuffled["not_ready"]
    assert "add --shuffle" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("", "give labelled files"),
        ("empty.jsonl", "no labelled message in empty.jsonl"),
        ("stream.jsonl --test stream.jsonl --delay 1", "do not go with --test"),
        ("spam.jsonl --test stream.jsonl", "not ready"),
        ("--report spam.jsonl stream.jsonl", "ends in .html"),
        ("stream.jsonl --report nowhere/report.html", "folder that exists"),
    ],
)
def test_a_run_that_makes_no_sense_is_refused(file_of, tmp_path, monkeypatch, arguments, reason):
    file_of(STREAM), file_of([], "empty.jsonl"), file_of(STREAM[::2], "spam.jsonl")
    monkeypatch.chdir(tmp_path)
    result = evaluate(*arguments.split())
    assert result.exit_code != 0
    assert reason in result.stderr


@pytest.mark.parametrize(("classes", "heading"), [(1, "true"), (12, "true"), (25, "Commonest confusions")])
def test_any_number_of_classes_is_shown(file_of, tmp_path, classes, heading):
    rows = [(f"topic{chr(97 + n) * 3}", f"category \x1b[2J {n}") for n in range(classes)] * 8
    result = evaluate(file_of(rows), "--report", tmp_path / "report.html")
    assert heading.lower() in result.stdout
    assert heading in (tmp_path / "report.html").read_text()
    assert "\x1b" not in result.stdout


def test_the_report_is_private_self_contained_and_shows_markup_as_text(file_of, tmp_path):
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    label, text = '<b id="x">ham', "win a free prize </pre><script>document.title = 1</script><img src=x>"
    rows = [*((message, name.replace("ham", label)) for message, name in STREAM), (text, label)]
    report = tmp_path / "report.html"
    evaluate(file_of(rows, "<u>.jsonl"), "--report", report)
    assert stat.S_IMODE(report.stat().st_mode) == 0o600

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert page.locator("article pre").all_inner_texts() == [text]
        assert "line 41" in page.locator("article").inner_text()
        assert label in page.locator("h3").inner_text()
        assert page.locator("script, img, b, u").count() == 0
        assert page.locator("figure h2").all_inner_texts() == ["Learning curve", "ROC", "Reliability"]
        assert page.locator("polyline").evaluate_all(
            "lines => lines.every(line => line.getTotalLength() > 0)"
        )
        assert requests == [report.as_uri()]
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_labels_that_only_the_test_has_are_reported_and_limited(file_of, caplog, monkeypatch):
    test = file_of([("win a prize", label) for label in ("1", "0", "2", "spam")], "test.jsonl")
    assert figures(file_of(STREAM), "--test", test)["errors"] == 3
    assert "so they are all errors: '0', '1', '2'" in caplog.text
    monkeypatch.setenv("STREAM_NB_MAX_CLASSES", "2")
    assert "more labels than max_classes" in evaluate(file_of(STREAM), "--test", test).stderr


def test_a_closed_output_does_not_cost_the_report(file_of, tmp_path, monkeypatch):
    def closed(text):
        raise BrokenPipeError

    monkeypatch.setattr("consumers.cli.evaluate.print", closed, raising=False)
    evaluate(file_of(STREAM), "--report", tmp_path / "report.html")
    assert "Learning curve" in (tmp_path / "report.html").read_text("utf-8")
