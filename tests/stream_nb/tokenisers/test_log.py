import gzip
import json
import random
import re
import string
import uuid
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.kernels.words import WORDS_SHAPES_PAIRS
from stream_nb.tokenisers.log import LogTokeniser

model = StreamNB(kind="log")


def tokens(line):
    return frozenset(model.tokens(line))


def keys(lines):
    pieces = LogTokeniser(WORDS_SHAPES_PAIRS).tokenise(lines)
    return [piece.keys[start:end].tolist() for piece in pieces for start, end in pairwise(piece.bounds)]


def values(rng):
    def letters(alphabet, size):
        return "".join(rng.choices(alphabet, k=size))

    return {
        "time": datetime.fromtimestamp(rng.uniform(1e9, 2e9), UTC),
        "pid": rng.choice([7, 200, 404, 500, rng.randrange(1, 4_000_000)]),
        "big": rng.randrange(1000, 10**12),
        "uuid": uuid.UUID(int=rng.getrandbits(128)),
        "hex": letters("0123456789abcdefabcdef", rng.choice([8, 12, 16, 32])),
        "id": letters(string.ascii_letters + string.digits, 12),
        "ip": ".".join(str(rng.choice([200, 10, rng.randrange(256)])) for _ in range(4)),
        "ip6": rng.choice(["::1", "fe80::1", "2001:db8::" + letters("0123abcd", 4), "fe80::a:beef:12"]),
        "mac": ":".join(letters("019abcdef", 2) for _ in range(6)),
        "pod": letters("bcdfghjklmnpqrstvwxz2456789", 5),
        "name": letters(string.ascii_lowercase, 6),
    }


@pytest.mark.parametrize(
    "template",
    [
        "{time:%Y-%m-%dT%H:%M:%S.%fZ} ERROR {big} --- [main] disk full",
        "{time:%Y-%m-%dT%H:%M:%S%z} disk full",
        "{time:%Y-%m-%d %H:%M:%S},{pid:03} disk full",
        "{time:%b %d %H:%M:%S} host app[{pid}]: disk full",
        "{time:%b} {time.day:2} {time:%H:%M:%S} host app: disk full",
        "[{time:%a %b %d %H:%M:%S %Y}] [error] [pid {pid}] disk full",
        "{time:%A, %d %B %Y %I:%M:%S %p} disk full",
        "{ip} - - [{time:%d/%b/%Y:%H:%M:%S %z}] disk full",
        "E{time:%m%d %H:%M:%S.%f} {big} main.go:{pid}] disk full",
        "disk full at 0x{hex} in {hex} for {uuid} Pool@{hex}",
        "[req-{uuid}] disk full pid={pid} request_id={id} traceId={id}",
        '{{"ts": {big}.5, "requestId": "{id}", "pid": {pid}, "took": {pid}, "msg": "disk full"}}',
        "X-Request-ID: {id} disk full req-{big}x",
        "disk full on {ip}:{pid} via {ip6} from {mac} port {pid}",
        "disk full for <{name}.{pid}@{name}.example.com> blk_-{big}",
        "disk full in api-7d9f8b6c5-{pod}",
        "disk full after {pid}ms and {big}.25 s or {pid} ms",
    ],
)
def test_changing_values_change_no_token(template):
    rng = random.Random(0)
    (found,) = {tokens(template.format(**values(rng))) for _ in range(300)}
    assert "disk full" in found


@pytest.mark.parametrize(
    "template",
    [
        "status={}",
        "http_status: {}",
        '{{"statusCode":{},"bytes":404}}',
        '{{"status": "{}"}}',
        '1.2.3.4 - - [10/Oct/2020:13:55:36 +0000] "GET /a HTTP/1.1" {} 404',
        "GET /users/17 {} 12ms",
        "12:00:01|api|{}|done",
        "api,{},done",
        "exited with code {}",
        "[Errno {}] failed",
    ],
)
def test_status_codes_are_kept(template):
    assert {"200", "500", "404"} & tokens(template.format(200)) == {"200"}
    assert {"200", "500", "404"} & tokens(template.format(500)) == {"500"}


@pytest.mark.parametrize(
    ("line", "token"),
    [
        ("exit status 137", "137"),
        ("killed by signal 9", "9"),
        ("ORA-00942: no such table", "00942"),
        ("HRESULT = 0x800f080d", "0x800f080d"),
        ("error E11000 duplicate key", "e11000"),
        ('{"level":50,"msg":"x"}', "50"),
        ("<34>Oct 11 22:14:15 host su: failed", "34"),
        ("E0102 15:04:05.1 failed", "e"),
        ("link eth0 down", "eth0"),
        ("12:00:01 added bad face", "added"),
        ("12:00:01:bad feed", "feed"),
        ("this may fail", "may"),
        ("session: expired", "expired"),
        ("invalid id given", "given"),
        (r"cannot open C:\temp\new", "temp"),
        ("ошибка 12 диска", "диска"),
    ],
)
def test_what_names_an_event_is_kept(line, token):
    assert token in tokens(line)


@pytest.mark.parametrize(
    "line",
    [
        "level=error msg='диск full'",
        "level|error|msg|диск full",
        "level,error,msg,диск full",
        "level\terror\tmsg\t" + "диск full",
        json.dumps({"level": "error", "msg": "диск\nfull"}),
        json.dumps({"level": "\x1b[31merror\x1b[0m", "msg": "диск\x1efull"}),
        "level \x1b[1;38;5;196mERROR\x1b[0m msg диск \x1b[Kfu\x1b[mll",
        "level #033[31merror#033[0m msg диск full",
    ],
)
def test_separators_escapes_and_colours_change_nothing(line):
    assert tokens(line) == tokens("level error msg диск full")


PYTHON = 'ERROR failed\nTraceback (most recent call last):\n  File "a.py", line {0}, in f\n    g()\n{1}: no'
JAVA = "ERROR failed\ncom.shop.{1}: no\n\tat com.shop.Cart.pay(Cart.java:{0})\n\t... {0} more"


@pytest.mark.parametrize("name", ["KeyError", "Http2Exception", "X509V3Error", "S3UploadFailed"])
@pytest.mark.parametrize("trace", [PYTHON, JAVA])
def test_a_stack_trace_gives_its_exception_and_not_its_line_numbers(trace, name):
    assert name.lower() in tokens(trace.format(12, name))
    assert tokens(trace.format(12, name)) == tokens(trace.format(404, name))
    assert name.lower() in tokens(json.dumps({"trace": trace.format(12, name)}))


@pytest.mark.parametrize(
    "prefix", ["", "Jun 15 02:04:59 host kernel: ", "<11>1 2024-01-01T00:00:00Z host app 12 ID47 - ", "12 "]
)
def test_the_message_is_kept_with_any_prefix(prefix):
    assert {"disk", "full", "disk full"} <= tokens(prefix + "disk full")


PIECES = st.binary(max_size=3) | st.sampled_from(
    b'\x1e|\\|":|="|\\u001e|\x1b[|0x|1|500|a|:|.|-|,| |@|b.c|id=|status |May|ms|<'.split(b"|")
)


@given(st.lists(st.lists(PIECES, max_size=12).map(b"".join), max_size=6))
def test_any_bytes_read_the_same_in_a_batch_as_alone(lines):
    assert keys(lines) == [keys([line])[0] for line in lines]


@pytest.mark.parametrize(
    "system", ["Apache", "BGL", "Hadoop", "HealthApp", "Linux", "OpenSSH", "OpenStack", "Windows"]
)
def test_real_logs_repeat_their_tokens_and_keep_their_events_apart(corpora, system):
    lines = gzip.decompress((corpora / "loghub" / f"{system}_2k.log.gz").read_bytes()).splitlines()
    random.Random(0).shuffle(lines)
    found = keys(lines)
    seen = set().union(*found[:1500])
    assert sum(seen.issuperset(line) for line in found[1500:]) >= 0.9 * 500
    # Lines with the same tokens have the same words, leaving aside short ones and those that could be hex.
    words = [frozenset(re.findall(rb"\b(?![a-f]+\b)[a-z]{4,}\b", line.lower())) for line in lines]
    events = list(map(frozenset, found))
    assert len(set(zip(events, words, strict=True))) == len(set(events))
