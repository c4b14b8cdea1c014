import pytest

from stream_nb.errors import InputError
from stream_nb.readers import open_file
from stream_nb.readers.traces import MAX_EVENT_BYTES

PYTHON = """\
2027-01-02 10:00:00 ERROR charge failed
Traceback (most recent call last):
  File "pay.py", line 3, in charge
    card["cvc"]
    ~~~~^^^^^^^
KeyError: 'cvc'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "pay.py", line 5, in charge
shop.errors.Declined: no code"""
JAVA = """\
2027-01-02 10:00:01 ERROR request failed
java.lang.IllegalStateException: closed
\tat shop.Cart.add(Cart.java:10)
Caused by: java.io.IOException
    at shop.Disk.read(Disk.java:4)
\t... 3 more"""
EVENTS = [
    "INFO start",
    PYTHON,
    "INFO: next",
    JAVA,
    "ValueError: an event of its own",
    "a",
    "b",
    "c",
    "d",
    JAVA,
]


@pytest.mark.parametrize("block", [1, 7, 50, 200, 10_000])
def test_a_stack_trace_joins_the_line_before_it_wherever_blocks_end(read, write, monkeypatch, block):
    monkeypatch.setattr(open_file, "_BLOCK_CHARACTERS", block)
    batch = read(write("app.log.1", "\n" + "\r\n".join(EVENTS) + "\n\n"), labels="ignored")
    assert (batch.kind, batch.texts) == ("log", EVENTS)
    assert batch.lines == [2, 3, 15, 16, 22, 23, 24, 25, 26, 27]


@pytest.mark.parametrize(
    "trace",
    [
        "panic: boom\n\ngoroutine 1 [running]:\nmain.(*Cart).pay(0x0, {0x1})\n\t/a/cart.go:12 +0x1d\n"
        "main.main()\n\t/a/main.go:7\ncreated by main.start in goroutine 1\n\t/a/main.go:3 +0x25",
        "fail: payment\nSystem.IO.IOException: closed\n   at Shop.Cart.Pay() in Cart.cs:line 12",
        "TypeError: no card\n    at pay (/a/cart.js:12:3)\n    at main (/a/main.js:7:1)",
        "PHP Fatal error: no card\nStack trace:\n#0 /a/cart.php(12): pay()\n#1 {main}\n  thrown in /a",
        "thread 'main' panicked\nstack backtrace:\n   0: shop::pay\n             at ./cart.rs:12:5",
    ],
    ids=["Go", ".NET", "Node.js", "PHP", "Rust"],
)
def test_other_languages_traces_are_one_event(read, write, trace):
    events = ["INFO start()", trace, "INFO next()", "main.main()"]
    assert read(write("a.log", "\n".join(events)), labels="ignored").texts == events


def test_the_model_s_kind_says_whether_lines_are_a_log(read, write):
    path = write("out.txt", JAVA)
    assert read(path, labels="ignored", kind="log").texts == [JAVA]
    assert read(path, labels="ignored").texts == JAVA.split("\n")


def test_a_json_log_line_is_a_message_as_a_whole(read, write):
    line = '{"level": "error", "message": "disk full"}'
    assert read(write("out", line), labels="ignored", kind="log").texts == [line]


def test_an_endless_trace_is_cut_into_events_and_loses_no_line(read, write):
    line = "  indented\n"
    most = MAX_EVENT_BYTES // len(line) + 1
    batch = read(write("a.log", line * (2 * most + 1)), labels="ignored")
    assert [text.count("indented") for text in batch.texts] == [most, most, 1]


def test_prose_with_commas_stays_whole_and_blank_lines_are_no_messages(read, write):
    batch = read(write("a.txt", "Hi, you\n\n \nHi, there\nHi, all"), label="ham")
    assert (batch.texts, batch.lines) == (["Hi, you", "Hi, there", "Hi, all"], [1, 4, 5])


def test_colour_codes_and_a_late_stray_byte_do_not_stop_a_log(read, write, caplog):
    batch = read(write("a.log", b"\x1b[31mred\x1b[0m\n" * 30_000 + b"caf\xc3\xa9 \xff\n"), labels="ignored")
    assert batch.texts[-2:] == ["\x1b[31mred\x1b[0m", "café \ufffd"]
    assert "line 30001: not valid utf-8" in caplog.text


@pytest.mark.parametrize("filler", [10, 30_000])
def test_a_control_character_does_not_hide_utf_8(read, write, filler):
    text = "\x01 \x1b[0m\n" + "a plain line\n" * filler + "café\n"
    assert read(write("a.log", text), labels="ignored").texts[-1] == "café"


def test_lines_need_a_label_to_be_learned(read, write):
    with pytest.raises(InputError, match=r"a\.txt has no labels: give --label"):
        read(write("a.txt", "one line\nanother line\n"))


def test_a_line_past_the_limit_is_refused(read, write, monkeypatch):
    monkeypatch.setattr(open_file, "MAX_MESSAGE_BYTES", 1000)
    with pytest.raises(InputError, match="line 2: the message is larger"):
        read(write("a.log", "short\n" + "x" * 300_000), labels="ignored")


def test_an_early_stray_byte_does_not_garble_a_log(read, write):
    assert read(write("a.log", "déjà vu à\n".encode() + b"\xff\n"), labels="ignored").texts[0] == "déjà vu à"


def test_control_characters_as_separators_are_text(read, write):
    assert len(read(write("a.log", "8=FIX\x019=5\x0135=0\x01\n" * 50), labels="ignored")) == 50
