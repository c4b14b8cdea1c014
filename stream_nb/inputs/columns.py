"""Take a caller's list, array or column of a data frame, with an item for each message."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stream_nb.errors import InputError


def as_list(items: Any, name: str) -> list[Any]:
    """Take a list, an array, a column or any other iterable."""
    if type(items) is list:
        return items
    if hasattr(items, "__array__") and not isinstance(items, Iterable):
        items = np.asarray(items)
    if isinstance(items, str | bytes | dict | set) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list with an item for each message, not {type(items).__name__}")
    if len(getattr(items, "shape", ())) > 1:
        raise InputError(f"{name} must be a single column, not of shape {items.shape}")  # type: ignore[attr-defined]
    # Arrays and pandas have the first, polars the second.
    convert = getattr(items, "tolist", None) or getattr(items, "to_list", None)
    return list(convert() if convert else items)


def column(items: Any, name: str, size: int) -> list[Any]:
    values = as_list(items, name)
    if len(values) != size:
        raise InputError(f"there are {size} messages but {len(values)} {name}")
    return values
