"""`stream-nb explain`: the tokens that decided a prediction."""

import io
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from consumers.cli.models import load_model
from consumers.cli.reading import Config, Model, reader_flags, reading, with_settings
from consumers.cli.terminal import decimals, harmless, preview
from stream_nb.errors import InputError
from stream_nb.readers.event_fields import EventFields
from stream_nb.readers.options import ReadOptions
from stream_nb.settings import Message, Settings

if TYPE_CHECKING:
    from stream_nb.results import Explanation

# A mistyped file name should be reported, and not explained as a message.
_FILE_NAME = re.compile(r"(?:[A-Za-z]:\\)?[^\s:]*(?:/[^\s:]*|\.(?:eml|mbox|txt|log|csv|tsv|jsonl|gz))")
_BAR_WIDTH = 20


@reader_flags
def explain(
    messages: Annotated[
        list[str],
        Argument(metavar="TEXT|FILE", help="A message in quotes, a file, or - for standard input."),
    ],
    model: Model,
    options: ReadOptions,
    top: Annotated[int, Option(min=1, metavar="N", help="How many tokens to show.")] = 10,
    config: Config = None,
) -> None:
    """Show the tokens that decide a message's label.

    Writes JSON Lines when piped, and a table on a terminal.
    """
    classifier, fields, _ = load_model(model, config)
    for argument in messages:
        for text in _texts(argument, options, classifier.settings, fields):
            explanation = classifier.explain(text, top=top)
            if sys.stdout.isatty():
                print(f"{preview(text)}\n{describe(explanation)}\n")
            else:
                sys.stdout.buffer.write(msgspec.json.encode(explanation) + b"\n")


def _texts(argument: str, options: ReadOptions, settings: Settings, fields: EventFields) -> Iterator[Message]:
    from stream_nb.readers.format_detection import holds_events
    from stream_nb.readers.jsonl import read_jsonl
    from stream_nb.readers.open_file import OpenFile

    text, event_options = (
        os.fsencode(argument).decode(errors="replace"),
        with_settings(options, settings, fields),
    )
    if not fields.raw and holds_events(text, event_options):
        event = OpenFile("the message", io.BytesIO(text.encode()), event_options, "ignored", None)
        yield from (message for batch in read_jsonl(event) for message in batch.texts)
    elif argument == "-" or os.path.exists(argument):  # noqa: PTH110 (never raises)
        with reading(
            [argument],
            options,
            labels="ignored",
            kind=settings.kind,
            settings=settings,
            fields=fields,
            bar=False,
        ) as batches:
            yield from (message for batch in batches for message in batch.texts)
    elif _FILE_NAME.fullmatch(argument):
        raise InputError(f"{argument}: no such file or folder. If it is a message, add a space to it")
    else:
        yield text


def describe(explanation: Explanation) -> str:
    from stream_nb.display.explanations import about_doubt, other_parts

    label, against = harmless(str(explanation.label)), harmless(str(explanation.against))
    parts = [(evidence.weight, harmless(evidence.token)) for evidence in explanation.tokens]
    parts += [(part.weight, f"({part.token})") for part in other_parts(explanation)]
    strongest = max(abs(weight) for weight, _ in parts) or 1
    lines = [
        f"{label}, with probability {decimals(explanation.probability)}. + speaks for it, - for {against}:"
    ]
    for weight, token in parts:
        bar = ("+" if weight > 0 else "-") * round(_BAR_WIDTH * abs(weight) / strongest)
        lines.append(f"  {weight:+8.3f}  {bar:{_BAR_WIDTH}}  {token}")
    lines.append(f"  {explanation.score:+8.3f}  in all: the natural log of the odds")
    if explanation.doubt:
        lines.append(about_doubt(explanation.doubt))
    return "\n".join(lines)
