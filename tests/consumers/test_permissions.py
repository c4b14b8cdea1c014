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


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("before", "after"), [(None, 0o600), (0o644, 0o600), (0o640, 0o640)])
def test_only_the_owner_and_a_chosen_group_can_read(desk, name, before, after):
    desk.command("train labels --model model")
    desk.add("in", {"text": "private"}, "private, and not JSON")
    Path("c.toml").write_text('carry = ["text"]')
    if before:
        Path(name).touch()
        Path(name).chmod(before)
    desk.command(WRITERS[name])
    assert Path(name).stat().st_size
    assert stat.S_IMODE(Path(name).stat().st_mode) == after


@pytest.mark.parametrize(("name", "after"), [("report.html", 0o600), ("events", 0o622)])
def test_others_may_go_on_appending_but_not_change_a_report(desk, name, after):
    Path(name).touch()
    Path(name).chmod(0o666)
    desk.command(WRITERS[name])
    assert stat.S_IMODE(Path(name).stat().st_mode) == after
