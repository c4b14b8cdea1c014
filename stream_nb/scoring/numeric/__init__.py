"""What numeric attributes say about the class."""
