"""Between confluent-kafka and the transport: settings and partitions going in, errors coming out."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from consumers.kafka_names import LIBRDKAFKA_NAMES
from consumers.transports.interface import TransportError
from consumers.transports.kafka.bearer import log_in
from consumers.transports.kafka.client import Interrupted, NameTaken, Partition
from consumers.transports.kafka.options import Options
from stream_nb.errors import SettingsError

_PERMANENT = {
    KafkaError._AUTHENTICATION,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
# Lets the library report a time-out itself, with its cause.
_GRACE_SECONDS = 2
# Without a logger the library writes to standard error. The transport reports failures in its own words.
_silence = logging.Logger("librdkafka", logging.CRITICAL + 1)


@contextmanager
def translated(options: Options, harmless: int | None = None) -> Iterator[None]:
    try:
        yield
    except KafkaException as failure:
        error = failure.args[0]
        # A consumer's fatal errors all share one code.
        if error.code() == KafkaError.FENCED_INSTANCE_ID or "same group.instance.id" in error.str():
            raise NameTaken(options) from None
        if error.code() != harmless:
            kind = TransportError if error.code() in _PERMANENT else Interrupted
            raise kind(options.redact(error.str())) from None


def build(kind: Any, options: Options, ours: Mapping[str, Any]) -> Any:
    given, tokens = log_in(options)
    config = {**options.common, "log_level": 0, **ours, **given}
    dotted = {LIBRDKAFKA_NAMES.get(name, name).replace("_", "."): value for name, value in config.items()}
    for name in ("log_level", "error_cb", "on_delivery"):
        if name in config:
            dotted[name] = dotted.pop(name.replace("_", "."))
    if tokens:
        dotted["oauth_cb"] = lambda _: (*tokens.current(), "stream-nb", tokens.extensions)
    try:
        return kind(dotted, logger=_silence)
    except KafkaException as error:
        reason = options.redact(error.args[0].str())
        if error.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED:
            # The token has run out since `log_in`, and its issuer is away.
            raise Interrupted(reason) from None
        raise SettingsError(f"confluent-kafka refuses its settings: {reason}") from None


def answer(asked: Future[Any], limit: float) -> Any:
    """After a broker's restart, the library can wait for a coordinator for ever, despite its own `limit`."""
    try:
        return asked.result(limit + _GRACE_SECONDS)
    except TimeoutError:
        raise Interrupted("the broker did not answer") from None


def named(partitions: Sequence[Partition]) -> list[TopicPartition]:
    return [TopicPartition(*partition) for partition in partitions]


def with_offsets(answers: list[TopicPartition]) -> list[TopicPartition]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return [answer for answer in answers if answer.offset >= 0]
