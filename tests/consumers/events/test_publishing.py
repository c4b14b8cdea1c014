"""A worker reads what is published with its settings."""

from consumers.events.decoding import LabelDecoder
from consumers.events.publishing import EventWriter
from consumers.settings import WorkerSettings
from consumers.transports.interface import FileSource, Record
from stream_nb.readers.file_batch import FileBatch


def test_a_file_s_timestamp_goes_to_the_header_that_the_settings_name():
    settings = WorkerSettings(bootstrap="127.0.0.1:9", timestamp_field="@header:at")
    batch = FileBatch("text", ["win"], ["spam"], ["m"], ["own"], [1], [{"timestamp": 100}])
    (sent,) = EventWriter(settings, "labels").events(batch)
    record = Record(sent.value, FileSource("own", 0), key=sent.key, headers=sent.headers)
    (event,), _, _ = LabelDecoder(settings).decode([record])
    assert event.timestamp == 100
