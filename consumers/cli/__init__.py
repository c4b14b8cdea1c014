"""The `stream-nb` command. Commands import heavy modules inside themselves, so that `--help` is quick."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from consumers.cli import check, classify, demo, evaluate, explain, publish, run, snapshot, train
from consumers.cli.terminal import harmless
from stream_nb.errors import StreamNBError

# A number, because Windows has no such signal.
_KILLED_BY_SIGPIPE = 128 + 13


class _OneLineErrors(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except StreamNBError as error:
            reason = str(error)
        except ModuleNotFoundError as error:
            if error.name != "fcntl":
                raise
            reason = (
                f"{ctx.invoked_subcommand} needs POSIX file locks, which this system lacks. "
                "On Windows, run it under WSL or in a Linux container"
            )
        except BrokenPipeError:
            # As quietly as any Unix tool before `head`, and with the status that a shell would report.
            _abandon_unwritable_output()
            raise typer.Exit(_KILLED_BY_SIGPIPE) from None
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        else:
            return result
        _abandon_unwritable_output()
        print(f"stream-nb: {harmless(reason)}", file=sys.stderr)
        raise typer.Exit(1)


def _abandon_unwritable_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes once more as it exits, and would report the failure again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar replaces sys.stderr to keep notices above itself.
        print(f"stream-nb: {harmless(record.getMessage())}", file=sys.stderr)


app = typer.Typer(
    cls=_OneLineErrors,
    add_completion=False,
    no_args_is_help=True,
    # Rich help would double the start-up time, and rich tracebacks can show the text of messages.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _describe() -> None:
    """A streaming Naive Bayes text classifier for Kafka topics and files. Start with: stream-nb demo"""


app.command()(demo.demo)
app.command()(run.run)
app.command()(check.check)
app.command()(train.train)
app.command()(classify.classify)
app.command()(explain.explain)
app.command()(evaluate.evaluate)
app.command()(publish.publish)
app.add_typer(snapshot.app, name="snapshot")


def main() -> None:
    # Used only while no command has set up logging of its own.
    logging.lastResort = _Notices(logging.WARNING)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # No command multiplies large matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba makes many objects and no garbage: searching them, now and at exit, slows a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="stream-nb")
