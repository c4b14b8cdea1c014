"""Pick the messages that are most worth labelling, and take the labels that a person gives them."""
