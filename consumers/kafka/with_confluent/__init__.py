"""The adapter for confluent-kafka, the `fast` extra."""

from consumers.kafka.with_confluent.admin import Admin
from consumers.kafka.with_confluent.reader import Reader
from consumers.kafka.with_confluent.writer import Writer

__all__ = ["Admin", "Reader", "Writer"]
