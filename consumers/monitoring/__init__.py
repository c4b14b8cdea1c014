"""A worker's counters, its log and its alarms."""
