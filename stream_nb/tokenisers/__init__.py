"""From messages to token keys. Each kind rewrites its messages as text, and one kernel reads them all."""
