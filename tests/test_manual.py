"""The README and the pages under docs/, followed word for word."""

import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from devtools.servers import reserve_port
from stream_nb import StreamNB

ROOT = Path(__file__).parents[1]
PAGES = sorted(["README.md", *(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))])
# The set-up that a reader has done already, and lines whose arguments only stand for the reader's own.
NOT_RUN = r"make |source |pip |\.venv/|.*restore NAME"
MAIL = "From: ann@work.example\nSubject: {0}\n\n{0}\n"
ROWS = [
    row
    for n in range(10)
    for row in [(f"Claim your prize of {n}", "spam"), (f"See you at lunch at {n}", "ham")]
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def commands(page, without=NOT_RUN):
    return re.sub(rf"(?m)^(?:{without}).*\n", "", "".join(blocks(page, "sh")))


def follow(script, folder):
    """Run commands in one shell. Return its output, and the JSON objects in that."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "HOME": str(folder), "STREAM_NB_TOKEN": "the-manuals-token"}
    script = re.sub(r"stream-nb run (?!.*(?:--http|--until-idle))", "stream-nb run --until-idle ", script)
    shell = ["bash", "-e", "-o", "pipefail", "-c", script]
    result = subprocess.run(shell, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return result.stdout, [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


@pytest.fixture
def files(tmp_path):
    """The reader's own files, under the names that the pages give them."""
    table = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)
    mbox = "From - Mon Jan  4 09:00:00 2027\n" + MAIL.format("Claim your prize")
    contents = dict.fromkeys(["labelled.csv", "messages.csv", "train.csv", "test.csv"], table) | {
        "labels.jsonl": "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in ROWS),
        "inbox.jsonl": '{"id": "m1", "text": "Claim your prize"}\n',
        "new.txt": "Claim your prize\n",
        "requests.csv": "host,http.method,latency,label\n" + "web-1,GET,20,ok\nweb-2,PUT,900,slow\n" * 6,
        "Junk.mbox": mbox,
        "inbox.mbox": mbox,
        "mail.eml": MAIL.format("Claim your prize"),
        "Maildir/cur/1": MAIL.format("See you at lunch"),
        "Maildir/new/2": MAIL.format("See you at noon"),
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    return tmp_path


@pytest.fixture
def model(files):
    trained = StreamNB().partial_fit(*zip(*ROWS, strict=True))
    trained.save(f"{files}/model/")
    return trained


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        linked = (ROOT / page).parent / (target or Path(page).name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if ">>>" in (ROOT / page).read_text("utf-8")])
def test_python_sessions_give_what_they_show(page):
    results = doctest.testfile(str(ROOT / page), module_relative=False)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(
    ("page", "printed", "written"),
    [
        ("README.md", "spam\n", []),
        ("docs/evaluation.md", r"0\.9\d* \S+\n", []),
        ("docs/snapshots.md", "", ["spam.safetensors"]),
        ("docs/long-running.md", "", ["counts.npz"]),
    ],
)
def test_python_programs(page, printed, written, model, files, monkeypatch, capsys):
    monkeypatch.chdir(files)
    exec("".join(blocks(page, "python")), {"model": model, "StreamNB": StreamNB})
    assert re.fullmatch(printed, capsys.readouterr().out)
    assert all(map(os.path.exists, written))


def test_the_mail_walk_through(tmp_path):
    output, answers = follow(commands("docs/mail.md"), tmp_path)
    assert [answer["label"] for answer in answers] == ["spam"] * 3 + ["ham"] * 6
    assert re.search(r"6  ham \(-1\)\s+7  spam \(\+1\)", output)


def test_the_log_walk_through(tmp_path):
    output, answers = follow(commands("docs/logs.md"), tmp_path)
    assert "6  alert (+6)" in output
    new_kind = answers.pop(4)
    assert (new_kind["label"], new_kind["status"]) == ("normal", "unsure")
    assert [answer["label"] for answer in answers] == ["normal", "alert"] * 2 + ["alert"] * 2


def test_the_command_line(files):
    _, answers = follow(commands("docs/command-line.md", ".*--bootstrap"), files)
    assert [answer["label"] for answer in answers] == ["spam", "spam", "slow"]


def test_running_on_files_twice_answers_once(files):
    (files / "inbox.jsonl").rename(files / "messages.jsonl")
    _, answers = follow(commands("docs/files.md") * 2 + "cat predictions.jsonl", files)
    assert [answer["label"] for answer in answers] == ["spam"]


@pytest.mark.usefixtures("model")
def test_evaluation(files):
    output, _ = follow(commands("docs/evaluation.md"), files)
    assert output.count("100.00%") >= 2
    assert (files / "report.html").exists()


@pytest.mark.usefixtures("model")
def test_merging_and_exporting(files):
    for name in "europe", "asia":
        StreamNB().partial_fit([name], ["ham"]).save(f"{files}/{name}/")
    follow(commands("docs/long-running.md"), files)
    assert StreamNB.load(files / "world").class_count_.tolist() == [2]
    assert "prize" in (files / "counts.csv").read_text("utf-8")
    assert (files / "counts.parquet").exists()


def test_the_readme_and_operations_on_kafka(files, own_broker):
    # A broker of its own, since the pages choose the topics' names.
    script = commands("README.md") + commands("docs/operations.md").replace("/var/lib/stream-nb", "state")
    script += "kcat -b kafka:9092 -C -e -q -t predictions\nkcat -b kafka:9092 -C -e -q -t verdicts\n"
    _, answers = follow(re.sub(r"(127\.0\.0\.1|kafka):9092", own_broker.address, script), files)
    assert [answer["label"] for answer in answers if "label" in answer] == ["spam"] * 4


@pytest.mark.usefixtures("model")
def test_http(files):
    address = f"127.0.0.1:{reserve_port()}"
    starting, requests = blocks("docs/http.md", "sh")
    worker = re.search("stream-nb run.*", starting)[0]
    script = f"""
        export no_proxy='*'
        {worker} &
        trap "kill $!; wait" EXIT
        curl() {{ command curl --silent --fail --write-out '\\n' "$@"; }}
        curl --retry 300 --retry-delay 1 --retry-all-errors http://127.0.0.1:8080/readyz >/dev/null
        {requests}"""
    _, answers = follow(script.replace("127.0.0.1:8080", address), files)
    assert [answer["label"] for answer in answers] == ["spam"] * 4
