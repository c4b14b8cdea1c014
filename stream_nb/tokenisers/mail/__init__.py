"""Raw mail as its reader sees it. The entry point is `tokeniser.MailTokeniser`."""
