"""The commands in a Python that lacks, or refuses, what Python on Windows does."""

import json
import subprocess
import sys

import pytest

LIKE_WINDOWS = """
import errno, fcntl, os, signal, sys
# It has a lock of its own for Windows, which cannot run here.
import filelock

def fsync(descriptor, real=os.fsync):
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Bad file descriptor")
    real(descriptor)

os.fsync = fsync
del os.O_DIRECTORY, os.pread, signal.SIGPIPE
sys.modules["fcntl"] = None

from consumers.cli import main
main()
"""


def command(*arguments):
    return [sys.executable, "-c", LIKE_WINDOWS, *arguments]


def stream_nb(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A labelled file, and a model trained on it in a folder that did not exist."""
    folder = tmp_path_factory.mktemp("without-posix")
    messages, model = folder / "messages.csv", folder / "new" / "model"
    messages.write_text("label,text\n" + "spam,win a prize\nham,see you at lunch\n" * 1000)
    done = stream_nb("train", messages, "--model", model)
    assert done.returncode == 0, done.stderr
    return messages, model


def test_a_trained_model_classifies_explains_and_is_evaluated(trained):
    messages, model = trained
    assert (
        json.loads(stream_nb("classify", messages, "--model", model).stdout.splitlines()[0])["label"]
        == "spam"
    )
    assert json.loads(stream_nb("explain", "at lunch", "--model", model).stdout)["label"] == "ham"
    assert (
        json.loads(stream_nb("evaluate", "--test", messages, "--model", model, "--json").stdout)["accuracy"]
        == 1
    )


def test_a_closed_pipe_ends_a_command_quietly(trained):
    messages, model = trained
    arguments = command("classify", messages, "--model", model)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 141


def test_a_mistyped_path_with_a_drive_is_not_taken_for_a_message(trained):
    assert "no such file" in stream_nb("explain", r"C:\mail\a.eml", "--model", trained[1]).stderr


def test_run_says_in_one_line_that_it_needs_posix(trained):
    done = stream_nb("run", "--input", "-", "--output", "-", "--model", trained[1])
    assert done.returncode == 1
    assert done.stderr.startswith("stream-nb: run needs POSIX file locks")
    assert len(done.stderr.splitlines()) == 1
