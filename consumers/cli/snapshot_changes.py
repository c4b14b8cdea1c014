"""`stream-nb snapshot merge` and `restore`: each writes a new generation, which running workers adopt."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Argument, Option

from consumers.cli.reading import Model
from consumers.cli.terminal import harmless
from stream_nb.errors import InputError, SettingsError, SnapshotError

if TYPE_CHECKING:
    from stream_nb import StreamNB
    from stream_nb.snapshots import SnapshotFolder


def merge(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="Snapshot files, or folders of them.")],
    model: Model,
) -> None:
    """Add other models to a model, which is created if need be.

    Models with other settings, or that have learned the same labels, are refused and nothing is changed.
    """
    from consumers.checkpoints.label_log import LabelLog, newest_model
    from stream_nb.snapshots import SnapshotFolder
    from stream_nb.snapshots.location import locate

    if len(set(map(locate, [model, *sources]))) <= len(sources):
        raise InputError("a model is named twice, and would count twice. --model is itself part of the merge")
    folder = SnapshotFolder(model)
    with folder.new_generation() as write:
        merged = newest_model(folder)
        if merged is None:
            merged, sources = _load_source(sources[0]), sources[1:]
        for source in sources:
            theirs = _load_source(source)
            try:
                merged.merge(theirs)
            except (InputError, SettingsError) as error:
                raise InputError(f"cannot merge {source}: {error}") from None
        LabelLog(folder).replay(merged)
        state = merged.state()
        snapshot = write(state)
    LabelLog(folder).trim_after_command()
    print(f"The model now holds {sum(state.header.examples):,} messages and {state.header.tokens:,} tokens.")
    if evicted := merged.usage().evicted_tokens:
        print(f"{evicted:,} rare tokens have been dropped to keep within max_memory.")
    print(f"Saved {harmless(str(snapshot))}")


def _load_source(source: str) -> StreamNB:
    """A folder's model includes the labels in its log."""
    from consumers.checkpoints.label_log import newest_model
    from stream_nb import StreamNB
    from stream_nb.snapshots import SnapshotFolder, load_state

    folder = SnapshotFolder(source)
    model = None if folder.storage.kind() == "file" else newest_model(folder)
    return model or StreamNB.from_state(load_state(source))


def restore(
    name: Annotated[str, Argument(help="The snapshot to go back to: a name from the list.")],
    model: Model,
    skip: Annotated[
        list[str] | None,
        Option(
            metavar="STREAM:FIRST-LAST",
            help="Offsets of bad labels, in TOPIC/PARTITION or, in bytes, in a file. May be repeated.",
        ),
    ] = None,
    skip_to: Annotated[
        str | None, Option(metavar="NAME", help="Skip every label up to where this later snapshot had read.")
    ] = None,
    relearn: Annotated[
        bool, Option("--relearn", help="Learn the labels that earlier restores skipped after this snapshot.")
    ] = False,
) -> None:
    """Go back to an earlier snapshot. Workers learn the labels since then again, except those skipped."""
    from consumers.checkpoints.label_log import LabelLog
    from consumers.checkpoints.restoring import parse_skip, skipping_to, with_skips
    from stream_nb.snapshots import SnapshotFolder

    folder = SnapshotFolder(model)
    name, skip_to = listed(folder, name), skip_to and listed(folder, skip_to)
    with folder.new_generation() as write:
        state = folder.storage.read(name)
        newest = (folder.open_newest(folder.storage.verify) or state.header).progress
        progress = state.header.progress
        new = [parse_skip(text, progress.positions | newest.positions) for text in skip or ()]
        progress = with_skips(progress, new, () if relearn else newest.skipped)
        if skip_to:
            progress = skipping_to(progress, folder.storage.verify(skip_to).progress)
        progress = replace(progress, restored=(folder.newest_generation() or 0) + 1)
        snapshot = write(replace(state, header=replace(state.header, progress=progress)))
    LabelLog(folder).trim_after_command()
    print(f"Restored the model with {sum(state.header.examples):,} messages.")
    for each in progress.skipped:
        if each not in state.header.progress.skipped:
            print(harmless(f"Skipping offsets {each.first} to {each.last} of {each.stream}."))
    if newest.positions and not (skip or skip_to):
        print("Workers will learn the later labels again. If some are bad, restore with --skip or --skip-to.")
    elif newest.consumed > progress.consumed and not newest.positions:
        print("The later labels came from a pipe, and cannot be read again. Send the good ones once more.")
    print(f"Saved {harmless(str(snapshot))}")


def listed(folder: SnapshotFolder, name: str) -> str:
    """Return the name of one of the folder's snapshots, which may be given with its path."""
    name = name.rpartition("/")[2]
    if name not in {entry.name for entry in folder.entries()}:
        raise SnapshotError(f"no snapshot {name} in {folder.path}: take a name from stream-nb snapshot list")
    return name
