import mailbox

import pytest

from stream_nb.errors import InputError

MAILS = [
    b"From: a@example.com\nSubject: one\n\nHello\n\nFrom here on it gets better\n",
    b"From: b@example.com\nSubject: two\nContent-Type: text/plain; charset=gbk\n\n\xc3\xe2\xb7\xd1\n",
]


def test_a_mail_is_the_same_bytes_wherever_it_was_stored(read, write, tmp_path):
    box, maildir = mailbox.mbox(tmp_path / "Inbox"), mailbox.Maildir(tmp_path / "Maildir")
    for number, mail in enumerate(MAILS):
        box.add(b"Status: RO\n" + mail)
        maildir.add(mail)
        write(f"saved/{number}.eml", mail.replace(b"\n", b"\r\n"))
    box.close()
    maildir.add_folder("Junk").add(b"Subject: another mailbox\n\n")
    write("Maildir/dovecot-uidlist", "3 V1")
    write("Maildir/tmp/1", "Subject: half deliv")
    for name in ("Inbox", "Maildir", "saved"):
        batch = read(tmp_path / name, label="ham")
        assert (batch.kind, sorted(batch.texts)) == ("mail", MAILS)


@pytest.mark.parametrize(
    "envelope",
    [b"From a@example.com Sat Jan  2 10:00:00 2027", b"From 17@xxx Sat Jan 02 10:00:00 +0000 2027", b"From "],
)
def test_a_long_mbox_splits_only_between_mails(read, write, envelope):
    mails = [MAILS[0] + b"x" * (number % 97) + b".\n" for number in range(8000)]
    batch = read(write("a.mbox", b"".join(envelope + b"\n" + mail + b"\n" for mail in mails)), label="ham")
    assert batch.texts == mails
    assert batch.lines == list(range(1, 9 * len(mails), 9))


def test_a_mail_is_known_by_its_headers_or_by_the_model(read, write):
    assert read(write("a", MAILS[1]), labels="ignored").texts == [MAILS[1]]
    assert read(write("b", "broken\nmail\n"), labels="ignored", kind="mail").texts == [b"broken\nmail\n"]


def test_a_file_that_is_no_mbox_is_refused(read, write):
    with pytest.raises(InputError, match="is not an mbox"):
        read(write("a.mbox", "hello\n"), label="ham")


def test_a_block_may_end_anywhere_in_an_mbox(read, write, monkeypatch):
    path = write("a.mbox", (b"From a@example.com Sat Jan  2 10:00:00 2027\n" + MAILS[0] + b"\n") * 200)
    monkeypatch.setattr("stream_nb.readers.mail.HEAD_BYTES", 7)
    batch = read(path, label="ham")
    assert (batch.texts, batch.lines) == ([MAILS[0]] * 200, list(range(1, 8 * 200, 8)))


def test_mail_that_is_marked_as_deleted_is_scored_but_not_learned(read, write, tmp_path, caplog):
    marks = [b"X-Mozilla-Status: 0001", b"X-Mozilla-Status: 0009", b"X-Status: AD"]
    write(
        "Inbox", b"".join(b"From - Mon Jan  4 09:00:00 2027\n%b\n%b\n" % (mark, MAILS[1]) for mark in marks)
    )
    for name in ("new/1", "cur/2:2,ST", "cur/3:2,T"):
        write(f"Maildir/{name}", MAILS[1])
    for name in ("Inbox", "Maildir"):
        assert read(tmp_path / name, label="ham").texts == [MAILS[1]]
        assert read(tmp_path / name, labels="ignored").texts == [MAILS[1]] * 3
    assert "Inbox: skipped 2 marked as deleted or moved, from line 9" in caplog.text


def test_apple_s_and_notepad_s_forms_are_the_same_mail(read, write):
    apple = write("1.emlx", b"%d   \n%b<?xml version='1.0'?><plist/>" % (len(MAILS[0]), MAILS[0]))
    notepad = write("a.eml", MAILS[0].decode().replace("\n", "\r\n").encode("utf-16"))
    assert read(apple, notepad, label="ham").texts == [MAILS[0]] * 2
