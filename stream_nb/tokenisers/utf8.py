"""Tell damaged UTF-8 from text in another encoding."""


def is_mostly_utf8(data: bytes) -> bool:
    r"""Other encodings form a UTF-8 character only by chance, and break its rules far more often.

    >>> is_mostly_utf8("déjà vu à Orléans".encode() + b"\xff"), is_mostly_utf8("déjà vu".encode("cp1252"))
    (True, False)
    """
    valid = data.decode(errors="ignore")
    wide = len(valid) - len(valid.encode("ascii", "ignore"))
    return wide > 2 * (len(data) - len(valid.encode()))
