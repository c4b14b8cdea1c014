"""The pages on tokens, mail and logs, followed word for word."""

import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, folder):
    """Run a page's shell blocks in one shell. Return its output, and the JSON objects in that."""
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout, [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


@pytest.mark.parametrize("page", ["tokens.md", "mail.md", "logs.md"])
def test_the_python_examples_give_what_they_show(page):
    results = doctest.testfile(str(DOCS / page), module_relative=False)
    assert results.attempted
    assert not results.failed


def test_the_mail_walk_through(tmp_path):
    output, answers = follow("mail.md", tmp_path)
    assert [answer["label"] for answer in answers] == ["spam"] * 3 + ["ham"] * 6
    assert re.search(r"6  ham \(-1\)\s+7  spam \(\+1\)", output)


def test_the_log_walk_through(tmp_path):
    output, answers = follow("logs.md", tmp_path)
    assert "6  alert (+6)" in output
    assert [answer["label"] for answer in answers] == ["normal", "alert"] * 2 + ["alert"] * 2
