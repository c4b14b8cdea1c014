"""What callers pass, checked before anything changes. A value reads alike from Python, files and topics."""
