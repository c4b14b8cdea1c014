"""Bearer tokens for SASL's OAUTHBEARER, which both clients take from here: OAuth's, and Amazon MSK's."""

from consumers.transports.kafka.bearer import msk, oauth
from consumers.transports.kafka.bearer.tokens import Tokens
from consumers.transports.kafka.options import Options, Value
from stream_nb.errors import SettingsError


def log_in(options: Options) -> tuple[dict[str, Value], Tokens | None]:
    """The user's settings as a client takes them, and the tokens that it needs.

    Blocks until there is a token, or raises `Interrupted`: a client would hide the cause behind a time-out.
    """
    given = dict(options.given)
    mechanism = given.get("sasl_mechanism")
    if mechanism == "AWS_MSK_IAM":
        if given["security_protocol"] != "SASL_SSL":
            raise SettingsError("AWS_MSK_IAM needs the Kafka setting security_protocol to be SASL_SSL")
        tokens = msk.tokens(str(given.pop("sasl_aws_region", "")) or msk.region_in(options.bootstrap))
        # MSK takes its signature this way too, and librdkafka has no other.
        given["sasl_mechanism"] = "OAUTHBEARER"
    elif mechanism == "OAUTHBEARER" and oauth.handles(given):
        taken = {name: str(given.pop(name, "")) for name in oauth.SETTINGS}
        tokens = oauth.tokens(options.connect_seconds, **taken)
    else:
        return given, None
    tokens.current()
    return given, tokens
