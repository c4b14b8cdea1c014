"""Write the snapshots that later releases must open: `python -m devtools.stored_snapshots FOLDER`.

Run it with the release whose format the folder is named for. It adds what the folder lacks, and replaces
nothing. The messages are model-written, to reach many tokenising rules.
"""

import json
import pickle
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stream_nb import StreamNB

_BAD_TEXTS = [
    "WIN £1,000 now!!! Call 0900 123 4567 or visit http://prize.example/claim?id=77",
    "\uff26\uff32\uff25\uff25 v\u200biagra, ch\u0435ap, only $9.99 \U0001f389\U0001f389",
    "免费领取发票 無料でプレゼント รับรางวัลฟรี",
    "Supercalifragilisticexpialidocious_offer_2027 ends TODAY",
]
_GOOD_TEXTS = [
    "Are we still on for lunch at 12:30? I'll book the café",
    "Привет! Встреча завтра. Straße, ΟΔΌΣ, cafe\u0301, ٣٤٥",
    "明天下午开会 “quoted” \u2013 see notes.txt",
    "ok",
]
_BAD_MAILS = [
    "From: =?utf-8?q?Pr=C3=A9mio?= <win@offers.example>\nSubject: [SPAM] Cheap watches\nX-Spam-Flag: YES\n"
    "Content-Type: text/html\n\n<style>.x{display:none}</style><p>Claim&nbsp;your <b>fr</b>ee watch"
    '<a href="http://offers.example/a"><img src="http://img.example/1.gif"></a><p class=x>budget<!-- hi -->',
    "Subject: Invoice 4471\nContent-Type: multipart/mixed; boundary=b\n\n--b\n"
    "Content-Type: text/plain; charset=gb2312\nContent-Transfer-Encoding: base64\n\n"
    f"{b64encode('免费领取发票'.encode('gbk')).decode()}\n--b\nContent-Type: application/zip\n"
    'Content-Disposition: attachment; filename="invoice.js.zip"\n\nUEsDBA==\n--b--\n',
    'To: "\nContent-Type: multipart/mixed; name*\n\nbroken, but still read',
]
_GOOD_MAILS = [
    "From ann Mon Jan  4 09:00:00 2027\nReceived: from mx.work.example ([192.0.2.7]) by mail.work.example;\n"
    " Mon, 4 Jan 2027 09:00:00 +0000\nFrom: Ann <ann@work.example>\nMessage-ID: <17@work.example>\n"
    "Date: Mon, 4 Jan 2027 09:00:00 +0000\nList-Id: <team.work.example>\nSubject: Re: budget\n\n> Ok?\nYes.",
    "Subject: Caf=?iso-8859-1?q?=E9?=\r\nContent-Type: text/plain; charset=iso-8859-1\r\n"
    "Content-Transfer-Encoding: quoted-printable\r\n\r\nSee you at the caf=E9 to=\r\nmorrow",
    "Subject: Fwd\nContent-Type: message/rfc822\n\nSubject: Minutes\n\nhttps://wiki.work.example/minutes",
]
_BAD_LOGS = [
    "2027-01-04T09:00:00.123Z \x1b[31mERROR\x1b[0m pid=4411 status=500 took 31ms disk full on /dev/sda1",
    "ERROR charge failed\nTraceback (most recent call last):\n  File \"pay.py\", line 7\nKeyError: 'cvc'",
    "FATAL 0x7ffd1c java.io.IOException: closed\n\tat example.Pool.take(Pool.java:88)",
]
_GOOD_LOGS = [
    "Jan  4 09:00:01 web-1 sshd[812]: Accepted key for ann@work.example from 192.0.2.7 port 50022",
    '{"level":"info","request_id":"0b9e6f3c-5d1a-4c57-9a55-0f1e2d3c4b5a","msg":"caf\\u00e9 served"}',
    '2001:db8::1 - - [04/Jan/2027:09:00:02 +0000] "GET /items/42 HTTP/1.1" 200 512|cache,hit',
]
_WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove"]
_MBOX_LINE = "From - Mon Jan  4 09:00:00 2027\n"
_START, _DAY = 1_700_000_000, 86_400


def _write(path: Path, by_label: dict[str, list[str]], **settings: Any) -> None:
    if path.with_suffix(".json").exists():
        return

    def message(text: str, number: int, label: str) -> Any:
        attributes = {"host": f"{label}-{number % 2}", "size": 100 * len(label) + 7 * number}
        return {"text": text, **attributes} if "numeric" in settings else text

    rows = [
        (message(f"{text} {word}", number, label), label)
        for number, word in enumerate(_WORDS)
        for label, texts in by_label.items()
        for text in texts
    ]
    kept = len(rows) // len(_WORDS) * (len(_WORDS) - 1)
    learned: dict[str, Any] = {
        "texts": [text for text, _ in rows[:kept]],
        "labels": [label for _, label in rows[:kept]],
        "ids": [f"m{number}" for number in range(kept)],
        "timestamps": [_START + number * _DAY for number in range(kept)],
    }
    model = StreamNB(**settings).partial_fit(**learned)
    model.save(path.with_suffix(".safetensors"))
    _describe(model, [text for text, _ in rows[kept:]], path, learned=learned)


def _train_on_mboxes(folder: Path) -> None:
    """`train` makes up the ids and cuts the mails out of the files, so those are part of the format too."""
    if folder.exists():
        return
    folder.mkdir()
    for label, mails in ("spam", _BAD_MAILS), ("ham", _GOOD_MAILS):
        # The same mail twice, and a body line that the mbox has to escape.
        words = [*_WORDS[:-1], _WORDS[0], "\n>From here on"]
        bodies = (mail.removeprefix("From ann Mon Jan  4 09:00:00 2027\n") for mail in mails)
        mbox = "".join(f"{_MBOX_LINE}{body} {word}\n\n" for body in bodies for word in words)
        (folder / "mail" / label).mkdir(parents=True)
        (folder / "mail" / label / "archive.mbox").write_bytes(mbox.encode())
    with TemporaryDirectory() as model:
        command = [sys.executable, "-m", "consumers.cli", "train", str(folder / "mail"), "--model", model]
        subprocess.run(command, check=True)
        (snapshot,) = Path(model).glob("*.safetensors")
        shutil.copyfile(snapshot, folder / "model.safetensors")
    unseen = [f"{mail} {_WORDS[-1]}" for mail in _BAD_MAILS + _GOOD_MAILS]
    _describe(StreamNB.load(folder / "model.safetensors"), unseen, folder / "model")


def _describe(model: StreamNB, unseen: list[Any], path: Path, **more: Any) -> None:
    expected = {
        "classes": model.classes_.tolist(),
        "class_count": model.class_count_.tolist(),
        "tokens": model.usage().tokens,
        "frequent_tokens": sorted(model.token_counts().names),
        **more,
        "unseen": unseen,
        "log_probabilities": model.predict_log_proba(unseen).round(6).tolist(),
    }
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    texts = {"spam": _BAD_TEXTS, "ham": _GOOD_TEXTS}
    three = texts | {"machine": _GOOD_LOGS}
    _write(folder / "text", texts)
    _write(folder / "mail", {"spam": _BAD_MAILS, "ham": _GOOD_MAILS}, kind="mail")
    _write(folder / "log", {"alert": _BAD_LOGS, "normal": _GOOD_LOGS}, kind="log")
    for rule in "multinomial", "complement", "bernoulli":
        _write(folder / rule, three, scoring=rule)
    _write(folder / "ageing", texts, half_life="365d")
    _write(folder / "attributes", three, categorical=["host"], numeric=["size"])
    _train_on_mboxes(folder / "trained")
    # A pickle names the modules of its classes, so it holds those in place.
    if not (pickled := folder / "text.pickle").exists():
        pickled.write_bytes(pickle.dumps(StreamNB.load(folder / "text.safetensors")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
