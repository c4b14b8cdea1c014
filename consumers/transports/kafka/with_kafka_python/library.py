"""Between kafka-python and the transport: settings and partitions going in, errors coming out."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.structs import TopicPartition

from consumers.transports.interface import TransportError
from consumers.transports.kafka.bearer import log_in
from consumers.transports.kafka.bearer.tokens import Tokens
from consumers.transports.kafka.client import Interrupted, NameTaken, Partition
from consumers.transports.kafka.options import Options, Value
from stream_nb.errors import SettingsError

_RENAMED = {"sasl_username": "sasl_plain_username", "sasl_password": "sasl_plain_password"}
_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
_PERMANENT = (
    errors.AuthorizationError,
    errors.CorruptRecordError,
    errors.IncompatibleBrokerVersion,
    errors.InconsistentGroupProtocolError,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedCodecError,
)


class _ConnectionFailure(logging.Handler):
    """Catches why a connection failed, which is only logged. The rest of the log may hold secrets."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            # The first attempt, because the deadline cuts the last one short.
            self.text = self.text or str(record.args[1])


_connection_failure = _ConnectionFailure()
_log = logging.getLogger("kafka")
_log.addHandler(_connection_failure)
_log.setLevel(logging.WARNING)
_log.propagate = False


def _keep_last_answer(transport: Any) -> None:
    """The library drops what arrives together with a disconnection, such as why a login was refused."""
    receive = transport._sock_recv

    def _sock_recv(self: Any) -> tuple[bytes, Exception | None]:
        data, error = receive(self)
        # The next read meets the end again.
        return data, None if data else error

    transport._sock_recv = _sock_recv


_keep_last_answer(KafkaTCPTransport)
_keep_last_answer(KafkaSSLTransport)


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def token(self) -> str:
        try:
            return self._tokens.current().text
        except Interrupted as error:
            # The kind of failure after which the library connects again.
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions


@contextmanager
def translated(options: Options) -> Iterator[None]:
    try:
        yield
    except errors.FencedInstanceIdError:
        raise NameTaken(options) from None
    except _PERMANENT as error:
        # Past its first sentence, the text is a dump of the request.
        raise TransportError(options.redact(error).partition(": Request '")[0]) from None
    except errors.KafkaError as error:
        raise Interrupted(options.redact(error)) from None


def build(kind: Any, options: Options, ours: Mapping[str, Any]) -> Any:
    table, tokens = log_in(options)
    given = {_RENAMED.get(name, name): value for name, value in table.items()}
    if unknown := sorted(given.keys() - _DEFAULTS.keys()):
        raise SettingsError(f"kafka-python has no setting {unknown[0]}")
    _connection_failure.text = ""
    config = {**options.common, **ours, "bootstrap_timeout_ms": int(options.connect_seconds * 1000)}
    config |= {name: _typed(name, given[name]) for name in given.keys() & kind.DEFAULT_CONFIG}
    if tokens:
        config["sasl_oauth_token_provider"] = _TokenProvider(tokens)
    client = kind.__new__(kind)
    try:
        client.__init__(**config)
    except (errors.KafkaError, ValueError, TypeError) as error:
        # A constructor that fails leaves its thread running.
        if hasattr(client, "_client"):
            client._client.close()
        if isinstance(error, errors.KafkaConfigurationError | ValueError | TypeError):
            raise SettingsError(f"kafka-python refuses its settings: {options.redact(error)}") from None
        raise Interrupted(options.redact(_connection_failure.text or error)) from None
    # The library takes this setting, but never hands it to the part that asks for a topic's partitions.
    cluster = client._metadata if kind is KafkaProducer else client._manager.cluster
    cluster.config["allow_auto_create_topics"] = False
    return client


def _typed(name: str, value: Value) -> Value:
    """Values from the environment are always text."""
    if isinstance(value, str) and isinstance(_DEFAULTS[name], int | float):
        with suppress(ValueError):
            return json.loads(value.lower())  # type: ignore[no-any-return]
        raise SettingsError(f"the Kafka setting {name} takes a number, true or false")
    return value


def named(partitions: Sequence[Partition]) -> list[Any]:
    return [TopicPartition(*partition) for partition in partitions]
