"""Users' text on a terminal stays text."""


def harmless(text: str) -> str:
    r"""Spell out line ends, escape sequences, direction overrides and all else that does not print.

    >>> print(harmless("caf\xe9 \x1b[2J\n"))
    café \x1b[2J\n
    """
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
