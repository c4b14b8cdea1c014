"""`stream-nb snapshot list` and `show`: look into a folder of snapshots without loading a model."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Argument, Option, Typer

from consumers.cli.reading import Model
from consumers.cli.terminal import harmless
from stream_nb.errors import SnapshotError

if TYPE_CHECKING:
    from stream_nb.snapshots import SnapshotFolder
    from stream_nb.snapshots.names import Entry
    from stream_nb.state import Header

app = Typer(help="Look into a model's snapshots.", no_args_is_help=True, rich_markup_mode=None)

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


def _row(folder: "SnapshotFolder", entry: "Entry") -> dict[str, Any]:
    row = entry._asdict() | {"bytes": folder.storage.size(entry.name)}
    try:
        return row | {"messages": sum(folder.storage.verify(entry.name).examples), "problem": None}
    except SnapshotError as error:
        return row | {"messages": None, "problem": str(error)}


@app.command()
def show(
    model: Model,
    name: Annotated[
        str | None, Argument(help="A name from the list. By default, the newest sound one.")
    ] = None,
    json: _Json = False,
) -> None:
    """Show a snapshot's settings, classes and place in the label stream."""
    name, header = _header(model, name)
    examples = dict(sorted(zip(map(str, header.labels), header.examples, strict=True)))
    if json:
        summary = {"name": name, "settings": header.settings, "examples": examples, "tokens": header.tokens}
        print(msgspec.json.encode(summary | msgspec.structs.asdict(header.progress)).decode())
        return
    lines = [name, f"generation {header.progress.generation}, {header.tokens:,} tokens", "settings:"]
    lines += [f"  {setting} = {value}" for setting, value in header.settings.items() if value is not None]
    lines += ["messages learned:", *(f"  {count:>11,.0f}  {label}" for label, count in examples.items())]
    if positions := header.progress.positions:
        lines += ["labels read up to:", *(f"  {at.offset:>11,}  {where}" for where, at in positions.items())]
    print("\n".join(map(harmless, lines)))


def _header(model: str, name: str | None) -> tuple[str, "Header"]:
    from stream_nb.snapshots import SnapshotFolder

    folder = SnapshotFolder(model)
    if name is None and folder.storage.kind() == "file":
        folder, name = SnapshotFolder(folder.path.parent), folder.path.name

    def read(name: str) -> tuple[str, "Header"]:
        return name, folder.storage.verify(name)

    found = read(name) if name else folder.open_newest(read)
    if found is None:
        raise SnapshotError(f"no snapshot in {folder.path}. Check the path, or train a model first")
    return found
