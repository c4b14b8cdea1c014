"""`stream-nb evaluate`: how well a model does on labelled files."""

import logging
import os
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from consumers.cli.reading import Categorical, Config, Numeric, reader_flags
from stream_nb.readers.options import ReadOptions
from stream_nb.settings import Kind

log = logging.getLogger(__name__)

_FULLY_LABELLED = 500
# No test could show a lower rate.
_LEAST_RATE = 1e-12


def _rate(text: str) -> float:
    number = text.strip().removesuffix("%")
    try:
        # Decimal, so that 0.7% is the same float as 0.007.
        rate = float(Decimal(number) / (100 if "%" in text else 1))
    except ArithmeticError, ValueError:
        rate = -1
    if not (rate == 0 or _LEAST_RATE <= rate < 1):
        raise BadParameter(f"{text!r} is not a rate: give a share below 1, such as 0.001, or 0.1%")
    return rate


@reader_flags
def evaluate(
    options: ReadOptions,
    files: Annotated[list[str] | None, Argument(metavar="FILE...", help="Labelled messages.")] = None,
    test: Annotated[
        list[str] | None, Option(metavar="FILE", help="Learn all of FILE..., then score this. Repeatable.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="DIR", help="Start from this model, which is not changed.")
    ] = None,
    kind: Annotated[Kind | None, Option(help="Found from the files if not given.")] = None,
    delay: Annotated[int, Option(min=0, metavar="N", help="Each label comes N messages late.")] = 0,
    mistakes_only: Annotated[
        bool, Option("--mistakes-only", help=f"After {_FULLY_LABELLED} messages, label only the mistakes.")
    ] = False,
    shuffle: Annotated[bool, Option("--shuffle", help="Mix the messages first, in memory.")] = False,
    max_false_alarms: Annotated[
        float | None,
        Option(
            metavar="RATE", parser=_rate, help="Find the thresholds for this rate, such as 0.001 or 0.1%."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write an HTML page of plots and mistakes.")
    ] = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    config: Config = None,
) -> None:
    """Measure accuracy and choose a threshold: score each message and then learn it, or score a test file."""
    files, test = files or [], test or []
    if not (files or (test and model)):
        raise BadParameter("give labelled files, or --model and --test")
    if test and (delay or mistakes_only or shuffle):
        raise BadParameter("--delay, --mistakes-only and --shuffle do not go with --test")
    # The suffix keeps `--report *.csv` from overwriting a file of messages.
    if report and not (report.suffix.lower() in (".html", ".htm") and report.parent.is_dir()):
        raise BadParameter("--report takes a name that ends in .html, in a folder that exists")

    import msgspec

    from consumers.cli.evaluation_notices import kept_notices
    from consumers.cli.evaluation_run import EvaluationRun
    from consumers.cli.evaluation_text import as_text
    from consumers.configuration import load_settings

    settings = load_settings(config, kind=kind, categorical=categorical, numeric=numeric)
    with kept_notices() as notices:
        run = EvaluationRun(options, model, settings, explain=report is not None)
        if test:
            method = run.holdout(files, test)
        else:
            method = run.progressive(files, delay, _FULLY_LABELLED if mistakes_only else None, shuffle)
    result = run.assessment(method, notices, max_false_alarms)
    # Output that goes to a file or a program would hide them.
    if as_json or not sys.stdout.isatty():
        for warning in result.warnings:
            if warning.is_flaw:
                log.warning("%s", warning.message)
    if report:
        from stream_nb.evaluation.report import render_report
        from stream_nb.snapshots.permissions import restrict

        names = [Path(name).name or name for name in test or files]
        subject = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
        page = render_report(result, run.scorecard, run.mistakes, subject, learned=not test)
        # The page quotes messages, so it is for its owner only.
        with open(report, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            restrict(file.fileno())
            file.write(page)
    # Last, so that a pipe that closes early does not cost the report.
    print(msgspec.json.encode(result).decode() if as_json else as_text(result))
