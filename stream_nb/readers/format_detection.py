"""Find a file's format from its name and its first bytes."""

import re

from stream_nb.readers.event_fields import WHOLE_VALUE, mentions
from stream_nb.readers.folders import looks_like_index
from stream_nb.readers.json_text import object_end
from stream_nb.readers.mail import looks_like_mail, looks_like_mbox
from stream_nb.readers.open_file import OpenFile
from stream_nb.readers.options import Format, ReadOptions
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
_JSON_OBJECT = re.compile(r'[\s\x1e]*+(?:\[\s*+)?\{\s*+"')
_EVENT = re.compile(r'"text(?:_base64)?"\s*:')


def format_of_argument(file: OpenFile, kind: Kind | None) -> Format:
    """For a file that the user named, or standard input."""
    options, found = file.options, _by_name_and_settings(file, kind)
    if found:
        return found
    start = "".join(file.sample)
    columns_given = options.text_columns or options.label_column or options.header is not None
    raw = _is_raw(file)
    if not raw and holds_events(start, options):
        return "jsonl"
    if not raw and _JSON_OBJECT.match(start):
        # A JSON log line is a message as a whole.
        return "log" if kind == "log" and not columns_given else "jsonl"
    # Reading an index opens other files, so a file counts as one only where an index is expected.
    if (file.needs_labels or _INDEX_NAME.search(file.name)) and looks_like_index(file):
        return "index"
    if columns_given or ((kind != "log" or file.needs_labels) and not raw and looks_like_table(file)):
        return "csv"
    return "log" if kind == "log" else "eml" if kind == "mail" and start.strip() else "lines"


def format_in_folder(file: OpenFile, kind: Kind | None) -> Format:
    """A file in a folder is one message, unless its name or content shows another format."""
    return _by_name_and_settings(file, kind) or ("log" if kind == "log" else "whole")


def holds_events(text: str, options: ReadOptions) -> bool:
    """Whether `text` starts with a JSON object whose message is in a field, and is not the whole of it."""
    if options.array_is_record and options.fields.names_text and text.startswith("["):
        return True
    if not (start := _JSON_OBJECT.match(text)):
        return False
    end = object_end(text, text.index("{")) or len(text)
    return bool(_has_fields_of_settings(text, options) or _EVENT.search(text, start.end() - 1, end))


def _has_fields_of_settings(text: str, options: ReadOptions) -> bool:
    named = options.fields.text if options.fields.names_text else ()
    return bool(options.attributes.all) or any(path == WHOLE_VALUE or mentions(text, path) for path in named)


def _by_name_and_settings(file: OpenFile, kind: Kind | None) -> Format | None:
    found = _by_name(file) or _as_mail(file)
    if found in ("jsonl", "log") and _is_raw(file):
        return "log" if kind == "log" or (kind is None and found == "log") else "lines"
    if found == "log":
        start = "".join(file.sample)
        if _has_fields_of_settings(start, file.options) and holds_events(start, file.options):
            return "jsonl"
    return found


def _is_raw(file: OpenFile) -> bool:
    """Whether this is input that `input_format` says is raw. Labels are never raw in a file."""
    options = file.options
    if not options.fields.raw or file.needs_labels or options.text_columns or options.label_column:
        return False
    if file.label_policy == "ignored":
        return True
    # Under --label, a file of events has a text. Otherwise it has a label too.
    paths = options.fields.text if file.label else [options.fields.label]
    first = "".join(file.sample[:20])
    return not any(mentions(first, path) for path in paths)


def format_of_message(file: OpenFile, kind: Kind | None) -> Format:
    """For a file that is known to be one message."""
    return "eml" if kind == "mail" or _by_name(file) == "eml" or _as_mail(file) else "whole"


def _by_name(file: OpenFile) -> Format | None:
    extension = _EXTENSION.search(file.name)
    return _FORMATS[extension[1].lower()] if extension else None


def _as_mail(file: OpenFile) -> Format | None:
    return "mbox" if looks_like_mbox(file.head) else "eml" if looks_like_mail(file.head) else None
