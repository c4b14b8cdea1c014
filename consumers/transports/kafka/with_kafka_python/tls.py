"""Give kafka-python the TLS settings that were written for confluent-kafka."""

import ssl
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

from consumers.transports.kafka.options import Value
from stream_nb.errors import SettingsError

SETTINGS = (
    *("ssl_cafile", "ssl_ca_pem", "ssl_crlfile", "ssl_cipher_suites"),
    *("ssl_certfile", "ssl_certificate_pem", "ssl_keyfile", "ssl_key_pem", "ssl_password"),
    *("enable_ssl_certificate_verification", "ssl_endpoint_identification_algorithm", "ssl_check_hostname"),
    # Python cannot set these, so OpenSSL's own choices hold.
    *("ssl_curves_list", "ssl_sigalgs_list"),
)


def tls_context(given: Mapping[str, Value]) -> ssl.SSLContext:
    """From those of the `SETTINGS` that are given. Raises `SettingsError`."""
    settings = {name: str(given.get(name, "")) for name in SETTINGS}
    # The default context would refuse certificates that both clients accept.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        _check_brokers(context, settings)
        _present_certificate(context, settings)
        if ciphers := settings["ssl_cipher_suites"]:
            context.set_ciphers(ciphers)
    except OSError as error:
        raise SettingsError(f"Python cannot use the Kafka settings ssl_*: {error}") from None
    return context


def _check_brokers(context: ssl.SSLContext, settings: Mapping[str, str]) -> None:
    def off(name: str) -> bool:
        return settings[name].lower() in ("false", "f", "0", "none")

    if off("ssl_endpoint_identification_algorithm") or off("ssl_check_hostname"):
        context.check_hostname = False
    if off("enable_ssl_certificate_verification"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if pem := settings["ssl_ca_pem"]:
        # Only ASCII is taken, and a bundle's comments may be in any language.
        context.load_verify_locations(cadata=pem.encode("ascii", "ignore").decode())
    elif (path := settings["ssl_cafile"]) in ("", "probe"):
        context.load_default_certs()
    elif Path(path).is_dir():
        context.load_verify_locations(capath=path)
    else:
        context.load_verify_locations(path)
    if revoked := settings["ssl_crlfile"]:
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF


def _present_certificate(context: ssl.SSLContext, settings: Mapping[str, str]) -> None:
    with ExitStack() as stack:

        def as_file(pem: str) -> str | None:
            """Python reads a key only from a path. This file has no name, so a crash leaves none behind."""
            if not pem:
                return None
            file = stack.enter_context(TemporaryFile("w", encoding="utf-8"))
            file.write(pem)
            file.seek(0)
            return f"/dev/fd/{file.fileno()}"

        if certificate := settings["ssl_certfile"] or as_file(settings["ssl_certificate_pem"]):
            key = settings["ssl_keyfile"] or as_file(settings["ssl_key_pem"])
            context.load_cert_chain(certificate, key, settings["ssl_password"])
