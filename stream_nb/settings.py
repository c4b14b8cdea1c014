"""A model's settings, their limits, and which of them a snapshot fixes."""

import re
from collections.abc import Mapping
from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args

import msgspec

from stream_nb.errors import SettingsError

Label = str | int | float | bool
Message = str | bytes | Mapping[str, Any]
Kind = Literal["text", "mail", "log"]
Scoring = Literal["calibrated", "multinomial", "complement", "bernoulli"]

MOST_CLASSES = 1 << 14
MOST_NUMBERS = 1000
LEAST_MEMORY = 10**6
# The key of the text in a message that has attributes.
TEXT = "text"
_Fields = tuple[Annotated[str, msgspec.Meta(pattern=r"\A[^\n]+\Z")], ...]
_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]

DEFAULT_THRESHOLD = 0.95
# The counts and the calibration were made under these, so a model keeps them for life.
FIXED = ("kind", "scoring", "alpha", "half_life", "categorical", "numeric")
_BY_LABEL = ("priors", "threshold")
_DEFAULT_ALPHA = {"calibrated": 0.06, "multinomial": 1.0, "complement": 1.0, "bernoulli": 1.0}
_UNITS = {
    "max_memory": {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "mib": 2**20, "gib": 2**30},
    "half_life": {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600},
}
_ADVICE = {
    "kind": f". Use one of {', '.join(get_args(Kind))}",
    "scoring": f". Use one of {', '.join(get_args(Scoring))}",
    "priors": '. Use "learned", "uniform" or a positive weight for each label',
    "max_memory": '. Give bytes, or a size such as "64MB"',
}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The keyword arguments of `StreamNB`, checked."""

    kind: Kind = "text"
    scoring: Scoring = "calibrated"
    alpha: _Positive | None = None
    priors: Literal["learned", "uniform"] | dict[Any, _Positive] = "learned"
    threshold: _Probability | dict[Any, _Probability] = DEFAULT_THRESHOLD
    min_examples: Annotated[int, msgspec.Meta(ge=1)] = 5
    max_classes: Annotated[int, msgspec.Meta(ge=2, le=MOST_CLASSES)] = 2000
    # In bytes and in seconds. `check_settings` also reads "64MB" and "30d".
    max_memory: Annotated[int, msgspec.Meta(ge=LEAST_MEMORY)] = 10**9
    half_life: Annotated[float, msgspec.Meta(ge=1e-3, le=1e12)] | None = None
    categorical: _Fields = ()
    numeric: Annotated[_Fields, msgspec.Meta(max_length=MOST_NUMBERS)] = ()

    def __post_init__(self) -> None:
        names = (TEXT, *self.attributes)
        if len(set(names)) < len(names):
            raise ValueError(f"categorical and numeric must name each field once, and none {TEXT!r}")

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.categorical + self.numeric

    @property
    def smoothing(self) -> float:
        """`alpha`, or the scoring rule's default for it."""
        return self.alpha or _DEFAULT_ALPHA[self.scoring]


DEFAULTS = Settings()


def check_settings(given: Mapping[str, Any]) -> Settings:
    """Raise `SettingsError`, naming the setting, for an unknown name or a value out of range."""
    names = Settings.__struct_fields__
    for name in given.keys() - set(names):
        guess = get_close_matches(name, names, 1)
        advice = f"did you mean {guess[0]!r}?" if guess else f"the settings are {', '.join(names)}"
        raise SettingsError(f"unknown model setting {name!r}: {advice}")
    plain = {name: _plain(value) for name, value in given.items()}
    for name, units in _UNITS.items():
        if isinstance(plain.get(name), str):
            plain[name] = _quantity(name, plain[name], units)
    for name in ("categorical", "numeric"):
        if isinstance(fields := plain.get(name), str):
            plain[name] = [field.strip() for field in fields.split(",")]
        elif fields is None:
            plain[name] = ()
    if isinstance(plain.get("max_memory"), float):
        plain["max_memory"] = round(max(0, min(plain["max_memory"], 2.0**62)))
    try:
        # Not strict, because templates and variables write numbers as strings.
        return msgspec.convert(plain, Settings, strict=False)
    except msgspec.ValidationError as error:
        reason, _, name = str(error).partition(" - at `$.")
        name = re.split(r"\W", name)[0]
        raise SettingsError(
            f"bad model setting: {name + ': ' if name else ''}{reason}{_ADVICE.get(name, '')}"
        ) from None


def require_same(ours: Settings, theirs: Settings, whose: str) -> None:
    """Raise `SettingsError` unless counts made under `theirs` mean the same under `ours`."""
    for name in FIXED:
        mine, other = (getattr(each, "smoothing" if name == "alpha" else name) for each in (ours, theirs))
        if mine != other:
            raise SettingsError(
                f"{whose} has {name} = {other!r}, not {mine!r}. A model keeps its {name} for life: "
                "use the same, or start a new model"
            )


def settings_to_header(settings: Settings) -> dict[str, Any]:
    """Mappings become lists of pairs, because JSON keys would lose a label's type."""
    values = msgspec.structs.asdict(settings) | {"alpha": settings.smoothing}
    return {name: list(map(list, v.items())) if isinstance(v, dict) else v for name, v in values.items()}


def settings_from_header(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: dict(v) if name in _BY_LABEL and isinstance(v, list) else v for name, v in stored.items()}


def _plain(value: Any) -> Any:
    """Unwrap numpy's scalars, which a parameter search passes."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.tolist() if hasattr(value, "tolist") else value


def _quantity(name: str, text: str, units: Mapping[str, int]) -> float:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*", text.lower())
    if not match or match[2] not in units:
        known = ", ".join(filter(None, units))
        raise SettingsError(f"bad model setting: {name} = {text!r} is not a number with a unit ({known})")
    return float(match[1]) * units[match[2]]
