"""A worker: one process that learns from the label stream, scores the input, and answers requests."""
