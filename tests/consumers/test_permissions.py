"""Files that quote messages are not left open to every user."""

import stat
from pathlib import Path

import pytest

WRITERS = {
    "report.html": "evaluate labels --report report.html",
    "counts.csv": "snapshot export counts.csv --model model",
    "events": "publish labels --to events",
    "out": "run --config c.toml --input in --output out --model model --until-idle",
    "out.dead-letters": "run --input in --output out --model model --until-idle",
}


# Other programs read these, often as other users.
STREAMS = ("events", "out")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("before", [None, 0o666, 0o644, 0o640])
def test_who_can_read_a_file_after_it_is_written(desk, name, before):
    desk.command("train labels --model model")
    desk.add("in", {"text": "private"}, "private, and not JSON")
    Path("c.toml").write_text('carry = ["text"]')
    if before:
        Path(name).touch()
        Path(name).chmod(before)
    desk.command(WRITERS[name])
    assert Path(name).stat().st_size
    kept = before == 0o640 or (before and name in STREAMS)
    assert stat.S_IMODE(Path(name).stat().st_mode) == (before if kept else 0o600)
