"""What the commands that read files share: their arguments, and a progress bar.

@reader_flags
def command(files: Files, options: ReadOptions) -> None:
    with reading(files, options, labels="required", settings=model.settings, fields=fields) as batches:
        ...
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from stream_nb.inputs.messages import AttributeNames
from stream_nb.readers.event_fields import EventFields
from stream_nb.readers.options import Format, LabelPolicy, ReadOptions

if TYPE_CHECKING:
    from stream_nb.readers.file_batch import FileBatch
    from stream_nb.settings import Kind, Settings

Files = Annotated[list[str], Argument(metavar="FILE", help="Files, folders, or - for standard input.")]
Model = Annotated[
    str, Option("--model", metavar="DIR", envvar="STREAM_NB_MODEL", help="The folder of snapshots.")
]

AllProbabilities = Annotated[
    bool, Option("--all-probabilities", help="List every class, even past 200. Default: the ten likeliest.")
]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings in TOML, as for run.")]
Categorical = Annotated[str | None, Option(metavar="FIELD,...", help="Fields to read as categories.")]
Numeric = Annotated[str | None, Option(metavar="FIELD,...", help="Fields to read as numbers.")]

_FLAGS = {
    "label": Annotated[str | None, Option("--label", metavar="LABEL", help="The label of every message.")],
    "format": Annotated[Format | None, Option(help="Found from each file's name and content if not given.")],
    "text_columns": Annotated[
        list[str] | None,
        Option("--text-column", metavar="COLUMN", help="A name, or a number from 1. Repeat to join several."),
    ],
    "label_column": Annotated[str | None, Option(metavar="COLUMN", help="A name, or a number from 1.")],
    "header": Annotated[bool | None, Option("--header/--no-header", help="Whether a table has a header.")],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="Of text files, such as cp1250.")],
    "skip_bad_rows": Annotated[bool, Option("--skip-bad-rows", help="Report each bad row and go on.")],
}


def reader_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options` parameter with a flag for each field of `ReadOptions`."""

    @wraps(command)
    def with_flags(**given: Any) -> None:
        options = ReadOptions(**{name: given.pop(name) for name in _FLAGS})
        command(options=options, **given)

    keyword, defaults = inspect.Parameter.KEYWORD_ONLY, ReadOptions._field_defaults
    parameters = [
        *(own for own in inspect.signature(command).parameters.values() if own.name != "options"),
        *(
            inspect.Parameter(name, keyword, default=defaults[name], annotation=_FLAGS[name])
            for name in _FLAGS
        ),
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def with_settings(options: ReadOptions, settings: Settings, fields: EventFields) -> ReadOptions:
    attributes = AttributeNames(settings.categorical, settings.numeric)
    timed = settings.half_life is not None
    return options._replace(attributes=attributes, timed=timed, fields=fields.outside_kafka())


@contextmanager
def reading(
    files: Sequence[str],
    options: ReadOptions,
    *,
    labels: LabelPolicy,
    kind: Kind | None = None,
    settings: Settings,
    fields: EventFields,
    bar: bool = True,
) -> Iterator[Iterator[FileBatch]]:
    """Yield the batches of `read_batches`, with a progress bar if standard error is a terminal."""
    from stream_nb.readers.files import read_batches

    # Only a prediction carries fields.
    options = with_settings(options, settings, fields if labels == "ignored" else fields._replace(carry=()))
    if not (bar and sys.stderr.isatty()):
        with closing(read_batches(files, options, labels=labels, kind=kind)) as batches:
            yield batches
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = "{task.completed:,.0f} bytes", BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)

        def show(done: int, total: int | None) -> None:
            progress.update(task, completed=done, total=total)

        with closing(read_batches(files, options, labels=labels, kind=kind, on_progress=show)) as batches:
            yield batches
