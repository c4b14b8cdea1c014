"""`stream-nb run`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from consumers.cli.reading import AllProbabilities, Categorical, Numeric
from consumers.web import serving


def _name(flag: str, metavar: str, text: str) -> object:
    return Option(flag, metavar=metavar, help=text, show_default=False)


def run(
    config: Annotated[Path | None, _name("--config", "FILE", "A TOML file of settings.")] = None,
    bootstrap: Annotated[
        str | None,
        _name("--bootstrap", "HOST:PORT", "A Kafka broker. With it each NAME is a topic, else a file or -."),
    ] = None,
    labels: Annotated[
        str | None, _name("--labels", "NAME", "Labels to learn. Leave out to score only.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        _name("--input", "NAME", "Messages to score; may be repeated. Leave out to learn only."),
    ] = None,
    output: Annotated[str | None, _name("--output", "NAME", "Where predictions go.")] = None,
    model: Annotated[str | None, _name("--model", "DIR", "The folder of snapshots.")] = None,
    dead_letters: Annotated[
        str | None, _name("--dead-letters", "NAME", "Where bad records go. Default: OUTPUT.dead-letters.")
    ] = None,
    kind: Annotated[
        str | None, _name("--kind", "KIND", "text (the default), mail or log, for a new model.")
    ] = None,
    input_format: Annotated[
        str | None, _name("--input-format", "FORMAT", "json (the default), raw or registry.")
    ] = None,
    text_field: Annotated[
        str | None,
        _name("--text-field", "PATHS", "The field that holds the message, or several with commas."),
    ] = None,
    group: Annotated[
        str | None, _name("--group", "NAME", "The consumer group that shares the input.")
    ] = None,
    worker: Annotated[
        str | None, _name("--worker", "NAME", "A name for this worker that outlasts restarts.")
    ] = None,
    start: Annotated[
        str | None, _name("--from", "earliest|latest", "Where input with no saved position starts.")
    ] = None,
    http: Annotated[
        str | None, _name("--http", "HOST:PORT", "Serve the API, metrics and dashboard. Needs the web extra.")
    ] = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    all_probabilities: AllProbabilities = False,
    until_idle: Annotated[
        bool, Option("--until-idle", help="Exit once everything present at the start is handled.")
    ] = False,
    accept_label_loss: Annotated[
        bool, Option("--accept-label-loss", help="Go on although labels have expired or been changed.")
    ] = False,
    accept_input_loss: Annotated[
        bool, Option("--accept-input-loss", help="Go on although input on Kafka has expired unread.")
    ] = False,
    accept_new_group: Annotated[
        bool,
        Option("--accept-new-group", help="Go on although the group has no offsets and its output is used."),
    ] = False,
    accept_bad_records: Annotated[
        bool, Option("--accept-bad-records", help="Go on although nearly every record is bad.")
    ] = False,
) -> None:
    """Learn from a stream of labels, score a stream of messages, and keep snapshots.

    Every setting can also come from the --config file or a STREAM_NB_* variable. Flags outrank both.
    """
    # A switch that is off was not given, and so leaves the file's or the variable's value alone.
    flags = {name: value for name, value in locals().items() if value not in (None, False, [])}

    from consumers.configuration import load_settings
    from consumers.monitoring.logs import start_logging
    from consumers.worker.worker import run_worker

    settings = load_settings(**flags)
    start_logging(status_line=not ("-" in settings.output_names and sys.stdout.isatty()))
    if settings.http:
        with serving(settings) as served:
            served.worker.run()
    else:
        run_worker(settings)
