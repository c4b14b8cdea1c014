"""`stream-nb snapshot`, and those of its commands that only read: `list`, `show` and `export`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Argument, Option, Typer

from consumers.cli.reading import Model
from consumers.cli.snapshot_changes import listed, merge, restore
from consumers.cli.terminal import harmless
from stream_nb.errors import SnapshotError

if TYPE_CHECKING:
    from stream_nb.snapshots import SnapshotFolder
    from stream_nb.snapshots.names import Entry
    from stream_nb.state import ModelState

app = Typer(
    help="List, show, export, merge and restore a model's snapshots.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_NAME = "A name from the list. By default, the newest sound one."
_Json = Annotated[bool, Option("--json", help="Write JSON Lines, for programs.")]


@app.command("list")
def list_snapshots(model: Model, json: _Json = False) -> None:
    """List the snapshots, newest first, checking each."""
    from stream_nb.snapshots import SnapshotFolder

    folder = SnapshotFolder(model)
    entries = folder.entries()
    if not entries:
        raise SnapshotError(f"no snapshot in {folder.path}. Check the path, or train a model first")
    if not json:
        print(f"{'written (UTC)':19}  generation  {'messages':>11}  {'MB':>7}  name")
    for entry in entries:
        # A running worker may prune it at any moment.
        with suppress(FileNotFoundError):
            row = _row(folder, entry)
            messages = "unusable" if row["problem"] else f"{row['messages']:,.0f}"
            line = f"{entry.written:%F %T}  {entry.generation:10}  {messages:>11}  {row['bytes'] / 1e6:7.2f}"
            print(msgspec.json.encode(row).decode() if json else f"{line}  {entry.name}")


def _row(folder: SnapshotFolder, entry: Entry) -> dict[str, Any]:
    row = entry._asdict() | {"bytes": folder.storage.size(entry.name)}
    try:
        return row | {"messages": sum(folder.storage.verify(entry.name).examples), "problem": None}
    except SnapshotError as error:
        return row | {"messages": None, "problem": str(error)}


@app.command()
def show(
    model: Model,
    name: Annotated[str | None, Argument(help=_NAME)] = None,
    top: Annotated[int, Option(min=0, help="How many telling tokens to list for each class.")] = 10,
    json: _Json = False,
) -> None:
    """Show a snapshot's settings, classes, most telling tokens and place in the label stream."""
    from stream_nb import StreamNB
    from stream_nb.display.wrong_labels import about_wrong_labels
    from stream_nb.telling import telling_tokens

    name, state = _read(model, name)
    header, classifier = state.header, StreamNB.from_state(state)
    examples = dict(sorted(zip(map(str, header.labels), header.examples, strict=True)))
    found = telling_tokens(classifier, top) if top else {}
    telling = {str(label): tokens for label, tokens in found.items() if tokens}
    wrong = classifier.wrong_label_share
    if json:
        summary = {"name": name, "settings": header.settings, "examples": examples, "tokens": header.tokens}
        summary |= {"channels": header.channels, "wrong_label_share": wrong}
        summary |= {"telling_tokens": telling} | msgspec.structs.asdict(header.progress)
        print(msgspec.json.encode(summary).decode())
        return
    lines = [name, f"generation {header.progress.generation}, {header.tokens:,} tokens"]
    lines += [f"token channels: {', '.join(header.channels)}", "settings:"]
    lines += [f"  {setting} = {value}" for setting, value in header.settings.items() if value is not None]
    lines += ["messages learned:", *(f"  {count:>11,.0f}  {label}" for label, count in examples.items())]
    if wrong is not None and any(header.examples):
        lines.append(about_wrong_labels(wrong, header.examples))
    for label, tokens in telling.items():
        lines += [f"most telling for {label}:", *(f"  {each.weight:>11.2f}  {each.token}" for each in tokens)]
    if positions := header.progress.positions:
        lines += ["labels read up to:", *(f"  {at.offset:>11,}  {where}" for where, at in positions.items())]
    if skipped := header.progress.skipped:
        lines += ["labels skipped:", *(f"  {skip.stream}:{skip.first}-{skip.last}" for skip in skipped)]
    print("\n".join(map(harmless, lines)))


@app.command()
def export(
    file: Annotated[str, Argument(help="The file to write: .csv, .jsonl, .parquet or .npz (scipy sparse).")],
    model: Model,
    name: Annotated[str | None, Option("--snapshot", metavar="NAME", help=_NAME)] = None,
) -> None:
    """Write the counts of the tokens seen in five messages or more."""
    from consumers.checkpoints.exports import check_target
    from stream_nb import StreamNB
    from stream_nb.exports import export_counts

    _, state = _read(model, name)
    check_target(file, state.header.progress.positions)
    counts = StreamNB.from_state(state).token_counts()
    export_counts(counts, file)
    print(f"Exported {len(counts.names):,} of {state.header.tokens:,} tokens to {harmless(file)}")


app.command()(merge)
app.command()(restore)


def _read(model: str, name: str | None) -> tuple[str, ModelState]:
    from stream_nb.snapshots import SnapshotFolder

    folder = SnapshotFolder(model)
    if name is not None:
        name = listed(folder, name)
    elif folder.storage.kind() == "file":
        folder, name = SnapshotFolder(folder.path.parent), folder.path.name

    def read(name: str) -> tuple[str, ModelState]:
        return name, folder.storage.read(name)

    found = read(name) if name else folder.open_newest(read)
    if found is None:
        raise SnapshotError(f"no snapshot in {folder.path}. Check the path, or train a model first")
    return found
