"""What records hold: events coming in, predictions and dead letters going out."""
