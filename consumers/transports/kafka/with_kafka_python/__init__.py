"""The adapter for kafka-python. Wherever it reaches into the library, a comment gives the reason."""

from consumers.transports.kafka.with_kafka_python.admin import Admin
from consumers.transports.kafka.with_kafka_python.reader import Reader
from consumers.transports.kafka.with_kafka_python.writer import Writer

__all__ = ["Admin", "Reader", "Writer"]
