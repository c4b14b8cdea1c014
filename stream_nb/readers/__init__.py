"""Read messages from users' files. The entry point is `files.read_batches`.

It opens each file (`open_file`) and finds its format (`format_detection`). That format's reader (`jsonl`,
`lines`, `mail` or `tables`) then yields the messages as a `FileBatch` at a time.
"""
