import pytest

from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.files import read_batches
from stream_nb.readers.options import ReadOptions


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read():
    """Read paths into one batch."""

    def read(*paths, labels="required", kind=None, **options):
        first, *rest = [*read_batches(paths, ReadOptions(**options), labels=labels, kind=kind)] or [
            FileBatch()
        ]
        for batch in rest:
            first.extend(batch)
        return first

    return read
