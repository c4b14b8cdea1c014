"""CSV and TSV. A sample of a file shows its dialect, its layout and its columns; then `reader` reads it."""
