"""What a model has learned. Nothing here knows how the counts are scored."""
