"""An attribute's value as the model reads it, the same from JSON, CSV and data frames."""

import math
import re
from typing import Any

from stream_nb.errors import InputError

# Anything larger is taken for a sentinel, such as the largest integer: one would swamp a variance for good.
LARGEST_NUMBER = 1e15
_NO_NUMBER = frozenset(["", "-", "?", "na", "n/a", "#n/a", "none", "null"])
_WHOLE = re.compile(r"(-?\d+)\.0+")
_CATEGORY_CHARACTERS = 200


def is_missing(value: object) -> bool:
    """None, NaN, and pandas' own two."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number_of(value: Any, name: str) -> float:
    """Return NaN for a missing value, and raise `InputError` for one that is no number.

    >>> number_of(" 12.5", "latency"), number_of("-", "latency")
    (12.5, nan)
    """
    try:
        return float(value)
    except OverflowError:
        return math.nan
    except TypeError, ValueError:
        if is_missing(value) or (isinstance(value, str) and value.strip().lower() in _NO_NUMBER):
            return math.nan
        raise InputError(
            f"the numeric field {name!r} holds a {type(value).__name__} that is no number"
        ) from None


def category_of(value: Any, name: str) -> str:
    """Return the token for a value, with case and spaces folded, or "" if it is missing.

    >>> category_of(" Web-1", "host"), category_of(500.0, "status"), category_of(None, "host")
    ('host=web-1', 'status=500', '')
    """
    if not isinstance(value, str):
        if is_missing(value):
            return ""
        if isinstance(value, list | dict | tuple | set):
            raise InputError(f"the categorical field {name!r} holds a {type(value).__name__}, not one value")
        value = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = " ".join(value[:_CATEGORY_CHARACTERS].lower().split())
    # A column of integers with a gap becomes floats in pandas, and stays so in its CSV.
    if text.endswith("0") and (whole := _WHOLE.fullmatch(text)):
        text = whole[1]
    return text and f"{name}={text}"
