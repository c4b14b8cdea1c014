"""Find a file's format from its name and its first bytes."""

import re

from stream_nb.readers.folders import looks_like_index
from stream_nb.readers.mail import looks_like_mail, looks_like_mbox
from stream_nb.readers.open_file import OpenFile
from stream_nb.readers.options import Format
from stream_nb.readers.tables.reader import looks_like_table
from stream_nb.settings import Kind

# Rotation and compression add to a name: `app.log.2.gz`.
_EXTENSION = re.compile(
    r"\.(jsonl|ndjson|json|csv|tsv|emlx?|mbox|log)(?:[.-][\d-]+)?(?:\.gz)?$", re.IGNORECASE
)
_FORMATS: dict[str, Format] = {
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "csv": "csv",
    "tsv": "tsv",
    "eml": "eml",
    "emlx": "eml",
    "mbox": "mbox",
    "log": "log",
}
_INDEX_NAME = re.compile(r"\bindex(?:\.\w+)*$")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_EVENT = re.compile(r'"text(?:_base64)?"\s*:')


def format_of_argument(file: OpenFile, kind: Kind | None) -> Format:
    """For a file that the user named, or standard input."""
    options, found = file.options, _by_name(file) or _as_mail(file)
    if found and not (found == "log" and options.attributes.all):
        return found
    first = next((line for line in file.sample if line.strip()), "")
    if options.attributes.all and _JSON_OBJECT.match(first):
        return "jsonl"
    if found:
        return found
    columns_given = options.text_columns or options.label_column or options.header is not None
    if _JSON_OBJECT.match(first):
        # A JSON log line is a message as a whole; an event keeps its message in "text".
        return "log" if kind == "log" and not _EVENT.search(first) and not columns_given else "jsonl"
    # Reading an index opens other files, so a file counts as one only where an index is expected.
    if (file.needs_labels or _INDEX_NAME.search(file.name)) and looks_like_index(file):
        return "index"
    if columns_given or ((kind != "log" or file.needs_labels) and looks_like_table(file)):
        return "csv"
    return "log" if kind == "log" else "eml" if kind == "mail" and first else "lines"


def format_in_folder(file: OpenFile, kind: Kind | None) -> Format:
    """A file in a folder is one message, unless its name or content shows another format."""
    return _by_name(file) or _as_mail(file) or ("log" if kind == "log" else "whole")


def format_of_message(file: OpenFile, kind: Kind | None) -> Format:
    """For a file that is known to be one message."""
    return "eml" if kind == "mail" or _by_name(file) == "eml" or _as_mail(file) else "whole"


def _by_name(file: OpenFile) -> Format | None:
    extension = _EXTENSION.search(file.name)
    return _FORMATS[extension[1].lower()] if extension else None


def _as_mail(file: OpenFile) -> Format | None:
    return "mbox" if looks_like_mbox(file.head) else "eml" if looks_like_mail(file.head) else None
