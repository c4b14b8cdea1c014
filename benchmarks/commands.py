"""Whole processes: the command line beside bogofilter and beside the library, and start-up times."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import ours, peers
from benchmarks.corpora import VARIABLE, Corpus, load
from benchmarks.tables import print_table, rate_cells, seconds_cells
from benchmarks.timing import best_of, seconds

_COMMAND = Path(sys.executable).with_name("stream-nb")
# A folder for each label, by bogofilter's flag for that label.
_MAILBOXES = {"-n": "mailboxes/ham/all.mbox", "-s": "mailboxes/spam/all.mbox"}


def _stream_nb(folder: Path, *arguments: object, **environment: str) -> None:
    # Any STREAM_NB_ variable makes a command load the settings' libraries.
    inherited = {name: value for name, value in os.environ.items() if name != VARIABLE}
    with (folder / "output").open("wb") as output:
        command = [str(_COMMAND), *map(str, arguments)]
        result = subprocess.run(
            command,
            cwd=folder,
            env=inherited | environment,
            stdout=output,
            stderr=subprocess.PIPE,
            check=False,
        )
    if result.returncode:
        raise RuntimeError(f"stream-nb failed: {result.stderr.decode(errors='replace')}")


def _expect_answers(output: bytes, messages: int) -> None:
    if (answers := output.count(b"\n")) != messages:
        raise RuntimeError(f"{answers:,} answers for {messages:,} messages")


def _write_mailboxes(corpus: Corpus, folder: Path) -> None:
    for name in _MAILBOXES.values():
        (folder / name).parent.mkdir(parents=True)
    with (folder / _MAILBOXES["-n"]).open("wb") as ham, (folder / _MAILBOXES["-s"]).open("wb") as spam:
        for number, (text, label) in enumerate(zip(corpus.strings(), corpus.labels, strict=True)):
            mail = re.sub(r"(?m)^From ", ">From ", re.sub(r"\AFrom .*\n", "", text))
            # The number keeps a copy from passing for a message that was already learned.
            entry = f"From - Mon Jan  1 00:00:00 2024\nX-Copy: {number}\n{mail}\n\n"
            (spam if label == "spam" else ham).write(entry.encode("latin-1"))


def _mail_rows(folder: Path, messages: int, rounds: int) -> Iterator[list[str]]:
    _write_mailboxes(load("spamassassin").sized(messages), folder)
    words = folder / "bogofilter"

    def train() -> float:
        shutil.rmtree(folder / "mail", ignore_errors=True)
        return seconds(_stream_nb, folder, "train", "mailboxes", "--model", "mail")

    def train_bogofilter() -> float:
        shutil.rmtree(words, ignore_errors=True)
        words.mkdir()
        return sum(
            seconds(peers.run_bogofilter, words, "-M", flag, "-I", folder / name)
            for flag, name in _MAILBOXES.items()
        )

    def classify() -> float:
        took = seconds(_stream_nb, folder, "classify", "mailboxes", "--model", "mail")
        _expect_answers((folder / "output").read_bytes(), messages)
        return took

    def classify_bogofilter() -> None:
        outputs = [peers.run_bogofilter(words, "-M", "-T", "-I", path) for path in folder.rglob("*.mbox")]
        _expect_answers(b"".join(outputs), messages)

    for command, trials in {
        "train": {"ours": train, "theirs": train_bogofilter},
        "classify": {"ours": classify, "theirs": lambda: seconds(classify_bogofilter)},
    }.items():
        best = best_of(rounds, trials)
        cells = rate_cells(messages / best["ours"], messages / best["theirs"], 4)
        yield [f"`{command}`, {messages:,} raw mails", "bogofilter `-M`", *cells]


def _log_row(folder: Path, lines: int, rounds: int) -> list[str]:
    model, corpus = ours.learn(load("bgl").batches()), load("bgl").sized(lines)
    model.save(f"{folder}/log/")
    (folder / "lines.log").write_text("".join(f"{line}\n" for line in corpus.strings()), "utf-8")
    batches = corpus.batches()
    trials = {
        "command": lambda: seconds(_stream_nb, folder, "classify", "lines.log", "--model", "log"),
        "library": lambda: seconds(ours.score, batches, model),
    }
    best = best_of(rounds, trials)
    _expect_answers((folder / "output").read_bytes(), lines)
    cells = rate_cells(lines / best["command"], lines / best["library"], 0.5)
    return [f"`classify`, {lines:,} log lines", "`predict_proba`", *cells]


def _start_up_rows(folder: Path, rounds: int) -> Iterator[list[str]]:
    sms = load("sms")
    ours.learn(sms.batches()).save(f"{folder}/text/")
    (folder / "one.txt").write_text(f"{sms.strings()[0]}\n", "utf-8")
    (folder / "two.csv").write_text("text,label\nwin a prize,spam\nsee you at lunch,ham\n", "utf-8")
    classify = (folder, "classify", "one.txt", "--model", "text")
    trials = {
        "help": lambda: seconds(_stream_nb, folder, "--help"),
        "classify": lambda: seconds(_stream_nb, *classify),
    }
    best = best_of(rounds, trials)
    yield ["`--help`", *seconds_cells(best["help"], 0.2)]
    yield ["`classify`, one message", *seconds_cells(best["classify"], 1.5)]

    def first_use() -> None:
        for command in (folder, "train", "two.csv", "--model", "text"), classify:
            _stream_nb(*command, NUMBA_CACHE_DIR=str(folder / "empty-cache"))

    yield ["the first `train` and `classify`, which compile", *seconds_cells(seconds(first_use), 30)]


def run(quick: bool) -> None:
    mails, lines, rounds = (300, 5000, 1) if quick else (60_000, 1_000_000, 3)

    def rate_rows(folder: Path) -> Iterator[list[str]]:
        yield from _mail_rows(folder, mails, rounds)
        yield _log_row(folder, lines, rounds)

    with TemporaryDirectory() as folder:
        print_table(
            "Speed of the commands",
            f"Messages a second for the whole process, on all cores, best of {rounds} interleaved rounds. "
            "The mail is the SpamAssassin corpus, repeated, in one mbox per label. stream-nb reads both in "
            "one run, and bogofilter in two. The log is BGL, repeated. Predictions are written to a file.",
            ["command", "beside", "ours", "theirs", "ratio", "target"],
            rate_rows(Path(folder)),
        )
        print_table(
            "Start-up",
            f"The best of {3 * rounds} runs. Compiling is timed once.",
            ["command", "time", "target"],
            _start_up_rows(Path(folder), 3 * rounds),
        )
