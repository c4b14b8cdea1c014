"""The adapter for confluent-kafka, the `fast` extra."""

from consumers.transports.kafka.with_confluent.admin import Admin
from consumers.transports.kafka.with_confluent.reader import Reader
from consumers.transports.kafka.with_confluent.writer import Writer

__all__ = ["Admin", "Reader", "Writer"]
