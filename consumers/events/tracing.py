"""The headers that tie an answer to the trace of its input."""

from consumers.transports.interface import Headers

# W3C, Zipkin, Jaeger, Datadog, AWS X-Ray, Google Cloud, Elastic, New Relic, Sentry and Azure. Any other
# header may describe the input's value, such as its schema, and would mislead the reader of an answer.
_NAMES = {
    *("traceparent", "tracestate", "baggage"),
    *("b3", "x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled", "x-b3-flags"),
    "uber-trace-id",
    *(f"x-datadog-{part}" for part in ("trace-id", "parent-id", "sampling-priority", "origin", "tags")),
    *("x-amzn-trace-id", "x-cloud-trace-context", "elasticapmtraceparent", "newrelic", "sentry-trace"),
    "diagnostic-id",
}
# W3C's limit for baggage, the longest of them.
_MAX_BYTES = 8192


def tracing_headers(headers: Headers) -> Headers:
    """Of a repeated header the last is kept, as tracers do."""
    kept = {
        name.lower(): (name, value)
        for name, value in headers
        if name.lower() in _NAMES and value is not None and len(value) <= _MAX_BYTES
    }
    return list(kept.values())
