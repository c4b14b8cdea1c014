"""Messages from files as people have them. The entry point is `stream_nb.readers.files.read_batches`."""
