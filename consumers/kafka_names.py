"""One name for each Kafka client setting, however it was spelled, so that no two spellings can disagree."""

import re
from collections.abc import Mapping

from stream_nb.errors import SettingsError

_ALIASES = {
    # librdkafka takes either name, and the one that it sees last wins.
    "auto_commit_enable": "enable_auto_commit",
    "compression_codec": "compression_type",
    "fetch_message_max_bytes": "max_partition_fetch_bytes",
    "max_in_flight": "max_in_flight_requests_per_connection",
    "message_send_max_retries": "retries",
    "message_timeout_ms": "delivery_timeout_ms",
    "metadata_broker_list": "bootstrap_servers",
    "queue_buffering_max_ms": "linger_ms",
    "request_required_acks": "acks",
    "sasl_mechanisms": "sasl_mechanism",
    "sasl_oauthbearer_client_credentials_client_id": "sasl_oauthbearer_client_id",
    "sasl_oauthbearer_client_credentials_client_secret": "sasl_oauthbearer_client_secret",
    # kafka-python's own names.
    "sasl_plain_username": "sasl_username",
    "sasl_plain_password": "sasl_password",
}
# Settings that both clients have, and that librdkafka calls something else.
LIBRDKAFKA_NAMES = {
    "fetch_max_wait_ms": "fetch_wait_max_ms",
    "max_request_size": "message_max_bytes",
    "ssl_cafile": "ssl_ca_location",
    "ssl_certfile": "ssl_certificate_location",
    "ssl_crlfile": "ssl_crl_location",
    "ssl_keyfile": "ssl_key_location",
    "ssl_password": "ssl_key_password",
}
_STANDARD = _ALIASES | {theirs: ours for ours, theirs in LIBRDKAFKA_NAMES.items()}
# librdkafka also takes each of a topic's settings with this before it.
_TOPIC_PREFIX = re.compile(r"^(topic_(?!metadata_|blacklist))+")
# Real settings, whose value is a path that the client opens itself.
_PATHS = re.compile(r"sasl_oauthbearer_assertion_(private_key_|jwt_template_)?file")


def standard_name(spelling: str) -> tuple[str, bool]:
    """Return the setting's name, and whether `spelling` gives a file that holds its value.

    >>> standard_name("SASL.Mechanisms"), standard_name("ssl.key.password.file")
    (('sasl_mechanism', False), ('ssl_password', True))
    """
    name = _TOPIC_PREFIX.sub("", spelling.lower().replace(".", "_"))
    in_file = name.endswith("_file") and not _PATHS.fullmatch(name)
    if in_file:
        name = name.removesuffix("_file")
    return _STANDARD.get(name, name), in_file


def spellings(table: Mapping[str, object]) -> dict[str, str]:
    """From each setting's name to its spelling in `table`. Raises `SettingsError` if two disagree."""
    found: dict[str, str] = {}
    for spelling, value in table.items():
        first = found.setdefault(standard_name(spelling)[0], spelling)
        if table[first] != value:
            raise SettingsError(f"the Kafka settings {first} and {spelling} are the same setting: remove one")
    return found
