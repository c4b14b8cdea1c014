"""Messages for people to read, as the model reads them."""
