from pathlib import Path

import pytest

from stream_nb.errors import SettingsError, SnapshotError


def test_exports_follow_the_model_and_a_failure_stops_nothing(desk):
    Path("counts.jsonl").mkdir()
    with desk.running(export="counts.jsonl", export_seconds=0.05) as service:
        desk.wait(lambda: service.counters.export_failures)
        Path("counts.jsonl").rmdir()
        desk.teach("parcel", "post")
        desk.wait(lambda: "post" in {row["label"] for row in desk.read("counts.jsonl")})


def test_a_short_run_exports_at_its_end_or_fails(desk):
    desk.run(export="counts.jsonl")
    assert ("cash", "spam") in {(row["token"], row["label"]) for row in desk.read("counts.jsonl")}
    with pytest.raises(SnapshotError, match="cannot write the export"):
        desk.run(export="labels/counts.csv")


def test_an_export_cannot_replace_the_labels(desk):
    with pytest.raises(SettingsError, match="name of its own"):
        desk.run(labels="labels.jsonl", export="./labels.jsonl")
