"""OAUTHBEARER on a real broker that checks signed tokens, and MSK IAM on a stand-in for AWS's check."""

import base64
import json
import logging
import os
import ssl
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest
from kafka.net.sasl.msk import AwsMskIamClient

from consumers.settings import WorkerSettings
from consumers.transports.interface import TransportError
from consumers.transports.kafka.bearer import log_in, msk, oauth
from consumers.transports.kafka.client import Interrupted
from consumers.transports.kafka.options import Options
from devtools.broker import Broker, fetch_jars
from devtools.broker_topics import wait_until
from stream_nb.errors import SettingsError

SECRET, REGION = "correct-horse", "eu-west-3"
AWS = {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": "made/up+="}
PROPERTIES = """\
ssl.keystore.type=PEM
ssl.keystore.location={folder}/both.pem
sasl.enabled.mechanisms=OAUTHBEARER
# A session ends when its token does.
connections.max.reauth.ms=3600000
sasl.oauthbearer.clock.skew.seconds=0
sasl.oauthbearer.expected.audience=kafka
sasl.oauthbearer.expected.issuer=tests
sasl.oauthbearer.jwks.endpoint.url=file://{folder}/keys.json
listener.name.oauth.oauthbearer.sasl.jaas.config={package}.OAuthBearerLoginModule required;
listener.name.oauth.oauthbearer.sasl.server.callback.handler.class={package}.OAuthBearerValidatorCallbackHandler
listener.name.iam.oauthbearer.sasl.jaas.config={package}.OAuthBearerLoginModule required;
listener.name.iam.oauthbearer.sasl.server.callback.handler.class=MskStandIn
"""


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def openssl(folder, command, given=None):
    return subprocess.run(
        ["openssl", *command.split()], cwd=folder, input=given, check=True, capture_output=True
    ).stdout


class Issuer(BaseHTTPRequestHandler):
    """Its server has the `folder` of its key, the tokens' `life`, a fixed `answer` and what was `asked`."""

    def do_POST(self):
        server = self.server
        server.asked.append(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
        if server.answer:
            self.reply(*server.answer)
        elif self.headers["Authorization"] != f"Basic {base64.b64encode(f'mail:{SECRET}'.encode()).decode()}":
            self.reply(401, {"error": "invalid_client", "error_description": "wrong-horse is wrong"})
        else:
            claims = {
                "sub": "mail",
                "iss": "tests",
                "aud": "kafka",
                "exp": int(time.time()) + server.life + 1,
            }
            claims["iat"] = int(time.time())
            parts = ".".join(encoded(json.dumps(p).encode()) for p in ({"alg": "RS256", "kid": "1"}, claims))
            signature = openssl(server.folder, "dgst -sha256 -sign key.pem", parts.encode())
            self.reply(200, {"access_token": f"{parts}.{encoded(signature)}", "expires_in": server.life})

    def do_GET(self):
        """Check an MSK token with kafka-python's signer, which shares no code with botocore's."""
        url = urlsplit(base64.urlsafe_b64decode(self.path[1:] + "==").decode())
        query = dict(parse_qsl(url.query))
        signer = AwsMskIamClient(f"kafka.{REGION}.amazonaws.com", "MADEUP", SECRET, REGION, "made/up+=")
        signer.timestamp, signer.datestamp = query["X-Amz-Date"], query["X-Amz-Date"][:8]
        wanted = dict(parse_qsl(signer._canonical_querystring)) | {"User-Agent": "stream-nb"}
        wanted["X-Amz-Signature"] = json.loads(signer.first_message())["x-amz-signature"]
        self.reply(200 if (url.netloc, query) == (signer.host, wanted) else 403, {})

    def reply(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One key serves the broker's TLS, the issuer's TLS and the tokens' signatures."""
    made = tmp_path_factory.mktemp("bearer")
    subject = "-subj /CN=tests -addext subjectAltName=IP:127.0.0.1"
    openssl(made, f"req -x509 -newkey rsa:2048 -nodes {subject} -keyout key.pem -out ca.pem")
    (made / "both.pem").write_text((made / "key.pem").read_text() + (made / "ca.pem").read_text())
    modulus = bytes.fromhex(openssl(made, "rsa -in key.pem -noout -modulus").decode().split("=")[1])
    key = {"kty": "RSA", "kid": "1", "n": encoded(modulus), "e": "AQAB"}
    (made / "keys.json").write_text(json.dumps({"keys": [key]}))
    return made


def serving(server):
    with server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def issuer(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Issuer)
    server.folder, server.life, server.answer, server.asked = folder, 3600, None, []
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "both.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    yield from serving(server)


@pytest.fixture(scope="module")
def iam():
    yield from serving(ThreadingHTTPServer(("127.0.0.1", 0), Issuer))


@pytest.fixture(scope="module")
def broker(broker_tools, folder, iam):
    jars = os.pathsep.join(map(str, [folder, *fetch_jars().iterdir()]))
    source = Path(__file__).with_name("MskStandIn.java")
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, source], check=True)
    java = {
        "java.class.path": jars,
        "org.apache.kafka.sasl.oauthbearer.allowed.urls": f"file://{folder}/keys.json",
        "msk.url": f"http://127.0.0.1:{iam.server_port}/",
    }
    properties = PROPERTIES.format(folder=folder, package="org.apache.kafka.common.security.oauthbearer")
    with pytest.MonkeyPatch.context() as patch:
        # Java reads this variable after its command line.
        patch.setenv("_JAVA_OPTIONS", " ".join(f"-D{name}={value}" for name, value in java.items()))
        listeners = dict.fromkeys(("OAUTH", "IAM"), "SASL_SSL")
        with Broker(folder, listeners=listeners, properties=properties) as running:
            patch.undo()
            yield running


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No test sees the developer's account, a proxy, a metadata address or another test's token."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)
    for name, value in (AWS | files | {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)
    msk.tokens.cache_clear()
    oauth.tokens.cache_clear()


@pytest.fixture
def tables(folder, issuer):
    """The Kafka settings for each listener."""
    tls = {"security_protocol": "SASL_SSL", "ssl_cafile": str(folder / "ca.pem")}
    grant = {
        "sasl_mechanism": "OAUTHBEARER",
        "sasl_oauthbearer_token_endpoint_url": f"https://127.0.0.1:{issuer.server_port}/token",
        "sasl_oauthbearer_client_id": "mail",
        "sasl_oauthbearer_client_secret": SECRET,
        "sasl_oauthbearer_scope": "read write",
        "sasl_oauthbearer_extensions": "logicalCluster=lkc-1, identityPoolId=pool-1",
        "https_ca_location": str(folder / "ca.pem"),
    }
    return {"OAUTH": tls | grant, "IAM": tls | {"sasl_mechanism": "AWS_MSK_IAM", "sasl_aws_region": REGION}}


def tokens_for(table, **changes):
    kafka = {name: value for name, value in (table | changes).items() if value is not None}
    return log_in(Options(WorkerSettings(bootstrap="127.0.0.1:1", kafka=kafka)))[1]


def answer_one(scene, topics, worker):
    count = len(worker.answered) + 1
    topics.write(scene.input, [b"%d" % count])
    worker.work_until(lambda: len(topics.values(scene.output)) >= count)


@pytest.mark.parametrize("listener", ["OAUTH", "IAM"])
def test_the_whole_job_runs_on_one_token(scene, topics, broker, tables, issuer, listener, caplog, capfd):
    caplog.set_level(logging.DEBUG, "consumers")
    topics.create(scene.input)
    worker = scene.scorer(bootstrap=broker.addresses[listener], kafka=tables[listener])
    answer_one(scene, topics, worker)
    assert topics.values(scene.output) == [b"1"]
    asked = [{"grant_type": "client_credentials", "scope": "read write"}]
    assert issuer.asked == (asked if listener == "OAUTH" else [])
    assert not [record for record in caplog.records if "security settings" in record.getMessage()]
    assert SECRET not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.faults
def test_a_worker_outlives_its_tokens_and_an_outage_of_their_issuer(scene, topics, broker, tables, issuer):
    issuer.life = 6
    topics.create(scene.input)
    worker = scene.scorer(bootstrap=broker.addresses["OAUTH"], kafka=tables["OAUTH"])
    while len(issuer.asked) < 4:
        answer_one(scene, topics, worker)
    issuer.answer, back_at = (503, {}), time.time() + 2 * issuer.life
    worker.work_until(lambda: time.time() > back_at)
    topics.write(scene.input, [b"during the outage"])
    worker.step()
    issuer.answer = None
    worker.work_until(lambda: b"during the outage" in topics.values(scene.output))
    assert topics.values(scene.output) == topics.values(scene.input)


@pytest.mark.parametrize("listener", ["OAUTH", "IAM"])
def test_the_broker_refuses_a_false_token(scene, broker, tables, issuer, listener, monkeypatch):
    issuer.answer = 200, {"access_token": "forged"}
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-horse")
    given = {"bootstrap": broker.addresses[listener], "kafka": tables[listener], "connect_seconds": 2}

    def says_why():
        with pytest.raises(TransportError, match="cannot connect") as caught:
            scene.learner(**given)
        return "invalid_token" in str(caught.value)

    # On a loaded machine the time may run out before the broker has refused.
    wait_until(says_why, "the cause to be named")


def test_a_wrong_secret_is_named_and_not_shown(scene, broker, tables):
    kafka = tables["OAUTH"] | {"sasl_oauthbearer_client_secret": "wrong-horse"}
    with pytest.raises(TransportError, match=r"no token from 127\S+ HTTP 401, invalid_client") as caught:
        scene.learner(bootstrap=broker.addresses["OAUTH"], kafka=kafka)
    assert "horse" not in str(caught.value)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, b"<html>Sign in</html>"), "holds no access token"),
        ((200, {"access_token": "a\x01b=c"}), "holds no access token"),
        ((200, {"access_token": "a", "expires_in": 0}), "already expired"),
        ((400, {"error": SECRET}), "HTTP 400;"),
    ],
)
def test_a_useless_answer_is_named(tables, issuer, answer, cause):
    issuer.answer = answer
    with pytest.raises(Interrupted, match=cause):
        tokens_for(tables["OAUTH"])


def test_an_issuer_that_is_not_trusted_gets_no_secret(tables, issuer):
    with pytest.raises(Interrupted, match=r"certificate verify failed.*https_ca_location"):
        tokens_for(tables["OAUTH"], https_ca_location=None)
    assert issuer.asked == []


@pytest.mark.parametrize(
    ("answer", "life"),
    [
        ({"access_token": "opaque", "expires_in": "60"}, 60),
        ({"access_token": f"a.{encoded(b'{"exp": 1090}')}.c"}, 90),
        ({"access_token": "opaque"}, 300),
    ],
)
def test_a_token_is_renewed_halfway_and_kept_while_that_fails(tables, issuer, monkeypatch, answer, life):
    def at(fraction):
        monkeypatch.setattr(time, "time", lambda: 1000 + fraction * life)
        return tokens_for(tables["OAUTH"]).current(), len(issuer.asked)

    issuer.answer, first = (200, answer), (answer["access_token"], 1000 + life)
    assert at(0) == at(0.49) == (first, 1)
    issuer.answer = 503, {}
    assert at(0.51) == at(0.51) == (first, 2)
    with pytest.raises(Interrupted, match="HTTP 503"):
        at(0.95)
    issuer.answer = 200, {"access_token": "next"}
    assert at(1)[0].text == "next"


@pytest.mark.parametrize(
    ("listener", "changes", "message"),
    [
        ("OAUTH", {"sasl_oauthbearer_client_secret": None}, "needs the Kafka setting \\w+client_secret"),
        ("OAUTH", {"sasl_oauthbearer_token_endpoint_url": "127.0.0.1/token"}, "must read https://"),
        ("OAUTH", {"sasl_oauthbearer_extensions": "lkc-1"}, "must read NAME=VALUE"),
        ("OAUTH", {"https_ca_location": os.devnull}, "cannot read the certificates"),
        ("IAM", {"sasl_aws_region": None}, "add the Kafka setting sasl_aws_region"),
        ("IAM", {"sasl_mechanism": None}, "set sasl_mechanism"),
        ("IAM", {"security_protocol": "SASL_PLAINTEXT", "ssl_cafile": None}, "to be SASL_SSL"),
    ],
)
def test_bad_settings_are_named(tables, listener, changes, message):
    with pytest.raises(SettingsError, match=message):
        tokens_for(tables[listener], **changes)


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_the_region_may_come_from_the_environment(tables, monkeypatch, variable):
    monkeypatch.setenv(variable, "sa-east-1")
    token = tokens_for(tables["IAM"], sasl_aws_region=None).current().text
    assert b"%2Fsa-east-1%2Fkafka-cluster%2F" in base64.urlsafe_b64decode(token + "==")


def test_missing_aws_credentials_and_a_missing_extra_are_named(tables, monkeypatch):
    for name in AWS:
        monkeypatch.delenv(name)
    with pytest.raises(Interrupted, match="no AWS credentials"):
        tokens_for(tables["IAM"])
    msk.tokens.cache_clear()
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    with pytest.raises(SettingsError, match=r"stream-nb\[msk\]"):
        tokens_for(tables["IAM"])


@pytest.mark.faults
@pytest.mark.parametrize("listener", ["OAUTH", "IAM"])
def test_a_process_logs_in_from_variables_and_exits(scene, topics, broker, tables, listener, tmp_path):
    for name in (scene.labels, scene.input):
        topics.create(name)
        topics.write(
            name, [b'{"text": "%b", "label": "%b"}' % (word, word) for word in (b"ham", b"spam") * 5]
        )
    names = {"labels": scene.labels, "input": scene.input, "output": scene.output, "model": tmp_path}
    given = scene.given | names | {"bootstrap": broker.addresses[listener], "until_idle": True}
    given |= {f"kafka__{name}": value for name, value in tables[listener].items()}
    variables = {f"STREAM_NB_{name.upper()}": str(value) for name, value in given.items()}
    for command in ("check", "run"):
        done = subprocess.run(
            [sys.executable, "-m", "consumers.cli", command],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert SECRET not in done.stdout + done.stderr
    assert len(topics.awaited(scene.output, 10)) == 10
