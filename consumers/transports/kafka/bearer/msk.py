"""Tokens for the IAM access control of Amazon MSK. Each is a presigned URL, which nobody fetches.

AWS has a package for this, but it needs boto3, whose releases seldom fit those of the `s3` extra.
"""

import base64
import os
import re
import time
from functools import cache, partial
from typing import Any

from consumers.transports.kafka.bearer.tokens import Token, Tokens
from consumers.transports.kafka.client import Interrupted
from stream_nb.errors import SettingsError

_SECONDS = 900


def region_in(bootstrap: str) -> str:
    """
    >>> region_in("b-1.mail.x7.c2.kafka.eu-west-3.amazonaws.com:9098"), region_in("kafka:9098")
    ('eu-west-3', '')
    >>> region_in("boot-x7.c1.kafka-serverless.us-east-2.amazonaws.com:9098")
    'us-east-2'
    """
    found = re.search(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", bootstrap)
    return found[1] if found else ""


@cache
def tokens(region: str) -> Tokens:
    """Cached, so that an assumed role keeps one session name: MSK drops a connection whose name changes."""
    try:
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session
    except ImportError:
        raise SettingsError('AWS_MSK_IAM needs an extra: install "stream-nb[msk]"') from None
    session = Session()
    try:
        region = region or os.environ.get("AWS_REGION") or session.get_config_variable("region")
    except BotoCoreError as error:
        raise SettingsError(f"AWS_MSK_IAM cannot use the AWS configuration: {error}") from None
    if not region:
        raise SettingsError("AWS_MSK_IAM needs the cluster's region: add the Kafka setting sasl_aws_region")
    return Tokens(partial(_sign, session, region), {})


def _sign(session: Any, region: str) -> Token:
    from botocore.auth import SigV4QueryAuth
    from botocore.awsrequest import AWSRequest

    try:
        found = session.get_credentials()
        credentials = found and found.get_frozen_credentials()
    except Exception as error:
        # Each of the many sources of credentials fails in its own way.
        raise Interrupted(f"cannot get AWS credentials: {error}") from None
    if not credentials:
        raise Interrupted("no AWS credentials: give this machine a role, or set AWS_PROFILE or access keys")
    expiry = time.time() + _SECONDS
    url = f"https://kafka.{region}.amazonaws.com/"
    request = AWSRequest("GET", url, params={"Action": "kafka-cluster:Connect"})
    SigV4QueryAuth(credentials, "kafka-cluster", region, _SECONDS).add_auth(request)
    signed = f"{request.url}&User-Agent=stream-nb"
    return Token(base64.urlsafe_b64encode(signed.encode()).decode().rstrip("="), expiry)
