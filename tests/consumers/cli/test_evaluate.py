import json
import os
import random
import re
import shutil
import stat
import subprocess
import sys
from html import unescape

import pytest
from playwright.sync_api import sync_playwright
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


def noisy(count, classes=2, seed=0):
    """Classes that overlap, and a few messages of unknown words."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        topic = chance.randrange(classes)
        topics = [topic if chance.random() < 0.7 else chance.randrange(classes) for _ in range(6)]
        words = [f"{chr(97 + each % 26)}{chr(97 + each // 26)}{chance.choice('abcdefgh')}" for each in topics]
        if chance.random() < 0.05:
            words = ["".join(chance.choices("αβγδεζηθικλμ", k=9))]
        rows.append((" ".join(words), f'a "topic" of number_{topic}_with_a_long_name\x1b'))
    return rows


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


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


def test_the_share_of_wrong_labels_is_given_unless_the_model_is_guessing(file_of, mislabelled):
    texts, labels = ([event[field] for event in mislabelled] for field in ("text", "label"))
    path = file_of(zip(texts, labels, strict=True))
    assert 0.05 < (share := figures(path)["wrong_label_share"]) < 0.15
    assert re.search(rf"wrong labels +{share:.1%}  estimated", evaluate(path).stdout)
    random.Random(0).shuffle(labels)
    path = file_of(zip(texts, labels, strict=True))
    assert figures(path)["wrong_label_share"] is None
    assert re.search("wrong labels +-  unknown until", evaluate(path).stdout)


def test_a_reported_mistake_adds_up_and_says_why_it_was_unsure(file_of, tmp_path, mislabelled):
    text = "lunch meeting: quarks gluons bosons muons leptons hadrons mesons baryons photons"
    training = file_of((event["text"], event["label"]) for event in mislabelled)
    evaluate(training, "--test", file_of([(text, "other")], "test.jsonl"), "--report", tmp_path / "r.html")
    mistake = (tmp_path / "r.html").read_text("utf-8").partition("<article>")[2]
    *parts, total = map(float, re.findall(r"<td>([+-][\d.]+)</td>", mistake))
    assert sum(parts) == pytest.approx(total, abs=0.07)
    assert "a length of 25 tokens" in mistake
    assert "Unsure whatever the probability: too little" in mistake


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
        *(
            (f"stream.jsonl --max-false-alarms {rate}", "such as 0.001, or 0.1%")
            for rate in (
                "few",
                "-0.1",
                "1",
                "5",
                "100%",
                "nan",
                "snan",
                "inf",
                "%",
                "1%%",
                "1e-320",
                "1e9999999",
            )
        ),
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


def test_the_report_is_private_self_contained_and_shows_markup_as_text(file_of, tmp_path, browser):
    label, text = '<b id="x">ham', "win a free prize </pre><script>document.title = 1</script><img src=x>"
    rows = [*((message, name.replace("ham", label)) for message, name in STREAM), (text, label)]
    report = tmp_path / "report.html"
    evaluate(file_of(rows, "<u>.jsonl"), "--report", report, "--max-false-alarms", 0)
    assert stat.S_IMODE(report.stat().st_mode) == 0o600

    with browser.new_page(offline=True) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert page.locator("article pre").all_inner_texts() == [text]
        assert "line 41" in page.locator("article").inner_text()
        assert label in page.locator("h3").inner_text()
        assert label in page.locator(".thresholds").inner_text()
        assert label in page.locator(".advice").inner_text()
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


@pytest.mark.parametrize("classes", [2, 3, 30])
def test_the_report_fits_a_phone(file_of, tmp_path, browser, classes):
    report = tmp_path / "report.html"
    evaluate(file_of(noisy(600, classes)), "--max-false-alarms", "1%", "--report", report)
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        page.goto(report.as_uri())
        sideways = "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)"
        assert page.locator("html, section, article, figure, .scrolls, pre").evaluate_all(sideways) == []
        assert page.locator("#verdict").bounding_box()["y"] < 200
        assert page.locator(".in-use th").inner_text() == "0.95 (in use)"


def printed(text, heading):
    """The rows of the table that starts with `heading`."""
    table = next(part for part in text.split("\n\n") if re.match(heading, part))
    return [re.split(r"  +", line) for line in table.splitlines()[1:]]


@pytest.mark.parametrize(
    ("classes", "holdout", "scoring"),
    [(2, False, "calibrated"), (2, True, "multinomial"), (3, True, "calibrated"), (30, True, "calibrated")],
)
def test_each_printed_threshold_gives_its_figures_when_it_is_set(
    file_of, tmp_path, classes, holdout, scoring
):
    config = tmp_path / "config.toml"
    test = ["--test", file_of(noisy(500, classes, seed=1), "test.jsonl")] if holdout else []
    arguments = [file_of(noisy(900 if holdout else 250, classes)), *test, "--config", config]

    def in_use_after(line):
        config.write_text(f'{line}\nscoring = "{scoring}"', "utf-8")
        result = figures(*arguments)
        (row,) = (row for row in result["thresholds"] if row["in_use"])
        assert (row["sure"], row["sure_errors"]) == (result["sure"], result["sure_errors"])
        return row

    in_use_after("")
    arguments += ["--max-false-alarms", "0.4%"]
    text, result = evaluate(*arguments).stdout, figures(*arguments)
    assert len({row["sure"] for row in result["thresholds"]}) > 4
    for cells, row in zip(printed(text, "threshold  "), result["thresholds"], strict=True):
        assert in_use_after(f"threshold = {cells[0].split()[0]}") == row | {"in_use": True}
        assert cells[1:3] == [f"{row['sure'] / result['messages']:.2%}", str(row["sure_errors"])]

    after = in_use_after(text.splitlines()[-1])["classes"]
    assert after == [{key: row[key] for key in after[0]} for row in result["advice"]["classes"]]
    assert all(row["false_alarm_rate"] <= 0.004 for row in after)
    assert any(row["recall"] for row in after)


def test_a_rate_may_be_a_percentage(file_of):
    assert figures(file_of(STREAM), "--max-false-alarms", "0.7%")["advice"]["max_false_alarms"] == 0.007


def everywhere(tmp_path, *arguments):
    """The JSON, having checked that the terminal and the page have the same verdict and warnings."""
    report = tmp_path / "report.html"
    result, text = figures(*arguments), evaluate(*arguments, "--report", report).stdout
    assert text.splitlines()[0] == result["verdict"]
    for sentence in result["verdict"], *(warning["message"] for warning in result["warnings"]):
        assert sentence in text
        assert sentence in unescape(report.read_text("utf-8"))
    return result


@pytest.mark.parametrize(
    ("arguments", "kinds"),
    [
        ("train.jsonl", []),
        ("train.jsonl --test test.jsonl", []),
        ("--model model --test test.jsonl", []),
        ("test.jsonl --model model", []),
        ("log.jsonl --test other-log.jsonl", []),
        ("sorted.jsonl", ["sorted"]),
        ("train.jsonl --test unknown.jsonl", ["unknown_labels"]),
        ("spam.jsonl --max-false-alarms 0.01", ["one_class"]),
        ("log.jsonl --test spam.jsonl --max-false-alarms 0.01", ["one_class"]),
        ("train.jsonl --test train.jsonl", ["training_data"]),
        ("train.jsonl --test sorted.jsonl", ["training_data"]),
        ("train.jsonl --test half.jsonl", ["training_data"]),
        ("--model model --test half.jsonl", ["training_data"]),
        ("half.jsonl --model model", ["training_data"]),
        ("train.jsonl train.jsonl", ["training_data"]),
        ("log.jsonl other-log.jsonl --test copied-log.jsonl", ["training_data"]),
        ("damaged.jsonl --skip-bad-rows", ["other"]),
    ],
)
def test_warnings_are_in_all_three_outputs(file_of, tmp_path, monkeypatch, arguments, kinds):
    rows = [(text, label[20]) for text, label in noisy(300)]
    train, test = rows[:150], rows[150:]
    contents = {
        "train": train,
        "test": test,
        "sorted": sorted(train, key=lambda row: row[1]),
        "unknown": [*test, ("eggs", "eggs")],
        "half": train[:50] + test[:50],
        "spam": STREAM[::2],
        "log": STREAM * 3,
        "copied-log": STREAM * 3,
        "other-log": STREAM,
    }
    for name, content in contents.items():
        file_of(content, f"{name}.jsonl")
    (tmp_path / "damaged.jsonl").write_text((tmp_path / "train.jsonl").read_text() + "{damaged\n")
    monkeypatch.chdir(tmp_path)
    CliRunner().invoke(app, ["train", "train.jsonl", "--model", "model"], catch_exceptions=False)
    result = everywhere(tmp_path, *arguments.split())
    assert list(dict.fromkeys(warning["kind"] for warning in result["warnings"])) == kinds
    assert ("It was sure" in result["verdict"]) <= (kinds in ([], ["other"]))


def test_warnings_still_reach_standard_error(file_of):
    path = file_of(sorted(STREAM))
    path.write_text(path.read_text() + "{damaged\n")
    command = [sys.executable, "-m", "consumers.cli", "evaluate", path, "--skip-bad-rows", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    warnings = json.loads(result.stdout)["warnings"]
    assert {warning["kind"] for warning in warnings} == {"sorted", "other"}
    assert all(result.stderr.count(f"stream-nb: {warning['message']}\n") == 1 for warning in warnings)


def test_only_a_label_that_never_comes_is_called_misspelt(file_of, monkeypatch):
    monkeypatch.setenv("STREAM_NB_THRESHOLD", '{"late": 0.9, "spma": 0.9}')
    (warning,) = figures(file_of([*STREAM, ("eggs", "late"), *STREAM]))["warnings"]
    assert "threshold names 'spma'" in warning["message"]


def test_the_model_and_its_own_thresholds_are_named(file_of, tmp_path):
    model = StreamNB(kind="log", threshold={1: 0.999999})
    model.partial_fit([text for text, _ in STREAM], [1, 0] * 20).save(path := f"{tmp_path}/model/")
    arguments = (
        file_of([("win a prize", 1), ("lunch", 0)]),
        "--model",
        path,
        "--report",
        tmp_path / "report.html",
    )
    result, version = figures(*arguments), StreamNB.load(path).version
    assert result["model"] == {"path": path, "version": version, "kind": "log", "scoring": "calibrated"}
    assert result["threshold"] == {"1": 0.999999}
    for output in evaluate(*arguments).stdout, (tmp_path / "report.html").read_text("utf-8"):
        assert f"Model: {path}, version {version}" in output
        assert "Threshold: { 1 = 0.999999 }" in output


def test_shuffled_labels_are_no_better_than_the_baseline(file_of, tmp_path):
    rows = [STREAM[number % 10 > 0] for number in range(600)]
    assert everywhere(tmp_path, file_of(rows))["verdict"].startswith("The model is better than always")
    texts, labels = zip(*rows, strict=True)
    result = everywhere(tmp_path, file_of(zip(texts, random.Random(0).sample(labels, 600), strict=True)))
    assert result["verdict"].startswith("The model is no better than always answering 'ham'")
    assert result["baseline"] == {"label": "ham", "errors": 60, "accuracy": 0.9}
