"""Where records live: Kafka topics or files, behind the one interface in `interface`."""
