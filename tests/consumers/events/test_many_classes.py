"""Past 200 classes, every interface lists only the likeliest unless it is asked for all."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from stream_nb import StreamNB

TEXTS = ["word7", "word8 word9", "never seen"]


def trained(classes):
    numbers = list(range(classes)) * 2
    model = StreamNB(min_examples=2)
    return model.fit([f"word{n} word{n // 2}" for n in numbers], [f"class{n}" for n in numbers])


@pytest.mark.parametrize(
    ("classes", "flag", "listed"),
    [(200, "", 200), (201, "", 10), (201, "--all-probabilities", 201), (201, "--config all.toml", 201)],
)
def test_run_and_classify_list_the_same_classes(desk, classes, flag, listed):
    trained(classes).save("model/")
    Path("all.toml").write_text("all_probabilities = true")
    desk.add("in.jsonl", *({"text": text} for text in TEXTS * 100))
    desk.command(f"run --input in.jsonl --output out --model model --until-idle {flag}")
    printed = desk.command(f"classify in.jsonl --model model {flag}").splitlines()
    streamed, classified = desk.read("out"), [json.loads(line) for line in printed if '"source"' in line]
    assert [each["source"]["line"] for each in classified] == list(range(1, 301))
    assert [each["probabilities"] for each in streamed] == [each["probabilities"] for each in classified]
    assert {len(each["probabilities"]) for each in streamed} == {listed}
    assert all(each["probabilities"][each["label"]] == each["probability"] for each in streamed)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count memory differently")
@pytest.mark.parametrize("flags", [[], ["--all-probabilities"]], ids=["likeliest", "all"])
@pytest.mark.parametrize("command", ["classify in.jsonl", "run --input in.jsonl --output - --until-idle"])
def test_memory_does_not_grow_with_classes_times_inputs(desk, command, flags):
    trained(2000).save("model/")
    desk.add("in.jsonl", *({"text": f"word{number}"} for number in range(5000)))
    # A process inherits the peak of the one that forked it, so the command reports its own.
    program = (
        "import atexit, sys; from consumers.cli import main; "
        "atexit.register(lambda: open('status', 'w').write(open('/proc/self/status').read())); main()"
    )
    arguments = [sys.executable, "-c", program, *command.split(), "--model=model", *flags]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (3 << 30,) * 2)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (120, 120))
        assert sum(1 for _ in process.stdout) == 5000
    assert process.returncode == os.EX_OK
    peak_kib = int(Path("status").read_text().partition("VmHWM:")[2].split()[0])
    assert peak_kib < 500 << 10
