"""A model's settings, their limits, and which of them a snapshot fixes."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal

import msgspec

from stream_nb.errors import SettingsError

Label = str | int | float | bool
Kind = Literal["text", "mail", "log"]
Scoring = Literal["calibrated", "multinomial"]

CLASS_BITS = 14
_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]

DEFAULT_THRESHOLD = 0.95
# The counts and the calibration were made under these, so a model keeps them for life.
FIXED = ("kind", "scoring", "alpha")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The keyword arguments of `StreamNB`, checked."""

    kind: Kind = "text"
    scoring: Scoring = "calibrated"
    alpha: _Positive | None = None
    priors: Literal["learned", "uniform"] | dict[Any, _Positive] = "learned"
    threshold: _Probability | dict[Any, _Probability] = DEFAULT_THRESHOLD
    min_examples: Annotated[int, msgspec.Meta(ge=1)] = 5
    max_classes: Annotated[int, msgspec.Meta(ge=2, le=1 << CLASS_BITS)] = 2000


def check_settings(given: Mapping[str, Any]) -> Settings:
    """Raise `SettingsError`, naming the setting, for an unknown name or a value out of range."""
    names = Settings.__struct_fields__
    for name in given.keys() - set(names):
        guess = get_close_matches(name, names, 1)
        advice = f"did you mean {guess[0]!r}?" if guess else f"the settings are {', '.join(names)}"
        raise SettingsError(f"unknown model setting {name!r}: {advice}")
    try:
        return msgspec.convert(dict(given), Settings)
    except msgspec.ValidationError as error:
        raise SettingsError(f"bad model setting: {error}") from None
