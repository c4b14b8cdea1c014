"""Token counts in files that can be shared: no rare token, no ledger and no sample of messages."""

import csv
import os
import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.results import TokenCounts
from stream_nb.settings import Label
from stream_nb.snapshots.permissions import restricted

_COLUMNS = ("token", "label", "count")
_ROWS_AT_ONCE = 1 << 14
# Where a spreadsheet could see a formula start. Some split lines at semicolons or tabs, even inside quotes.
_FORMULA = re.compile(r"""(^|[,;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def export_counts(counts: TokenCounts, path: str | os.PathLike[str]) -> None:
    """Replace the file `path` in one step with `model.token_counts()`, in the format of its extension."""
    target = Path(path).expanduser()
    check_export(path)
    named = np.flatnonzero(np.fromiter((name is not None for name in counts.names), np.bool_))
    rows = named[np.argsort(-counts.counts.sum(axis=1)[named], kind="stable")]
    # A loop in Python, unlike one in C, lets a service's scoring thread have the GIL.
    names = [counts.names[row] for row in rows]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".stream-nb-unfinished-", dir=target.parent) as folder:
            draft = Path(folder, f"export{target.suffix.lower()}")
            _WRITERS[draft.suffix](
                TokenCounts(counts.keys[rows], names, counts.labels, counts.counts[rows]), draft
            )
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.chmod(restricted(target.stat().st_mode) if target.exists() else 0o600)
            draft.replace(target)
    except OSError as error:
        raise SnapshotError(f"cannot write the export {target}: {error.strerror or error}") from error


def check_export(path: str | os.PathLike[str]) -> None:
    """Raise `SettingsError` unless `path` names a format that can be written here."""
    suffix = Path(path).suffix.lower()
    if "://" in str(path):
        raise SettingsError("cannot export to a URL: name a local file")
    if suffix not in _WRITERS:
        raise SettingsError(f"cannot export to {path}: the name must end in one of {', '.join(_WRITERS)}")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise SettingsError(f"cannot export to {path}: Parquet needs pyarrow. Install stream-nb[parquet]")


def _rows(counts: TokenCounts) -> Iterator[tuple[str | None, Label, float]]:
    pairs = counts.counts.tocoo()
    for start in range(0, pairs.nnz, _ROWS_AT_ONCE):
        parts = (part[start : start + _ROWS_AT_ONCE].tolist() for part in (pairs.row, pairs.col, pairs.data))
        for row, column, count in zip(*parts, strict=True):
            yield counts.names[row], counts.labels[column], count


def _as_text(cell: object) -> str:
    r"""
    >>> print(_as_text("=1+1"), _as_text("a; @b"), _as_text("e-mail"))
    '=1+1 a;' @b e-mail
    """
    return _FORMULA.sub(r"\1'", str(cell))


def _write_csv(counts: TokenCounts, path: Path) -> None:
    shown = counts._replace(
        names=list(map(_as_text, counts.names)), labels=list(map(_as_text, counts.labels))
    )
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        writer.writerows(_rows(shown))


def _write_jsonl(counts: TokenCounts, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(
            msgspec.json.encode(dict(zip(_COLUMNS, row, strict=True))) + b"\n" for row in _rows(counts)
        )


def _write_parquet(counts: TokenCounts, path: Path) -> None:
    import pyarrow as arrow
    from pyarrow import parquet

    pairs = counts.counts.tocoo()
    tokens = arrow.array(counts.names, arrow.large_string()).take(pairs.row)
    labels = arrow.array(counts.labels, None if counts.labels else arrow.string()).take(pairs.col)
    parquet.write_table(arrow.table([tokens, labels, pairs.data], names=_COLUMNS), path)


def _write_npz(counts: TokenCounts, path: Path) -> None:
    """As `scipy.sparse.save_npz` writes it, with the names of the rows and columns as two more arrays."""
    from zipfile import ZIP_DEFLATED, ZipFile

    from scipy.sparse import save_npz

    save_npz(path, counts.counts)
    with ZipFile(path, "a", ZIP_DEFLATED) as archive:
        for name, array in ("tokens", np.array(counts.names, str)), ("labels", np.array(counts.labels)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


_WRITERS: dict[str, Callable[[TokenCounts, Path], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
    ".parquet": _write_parquet,
    ".npz": _write_npz,
}
