"""One worker of `stream-nb run`: its loop, which learns from one stream and scores another."""
