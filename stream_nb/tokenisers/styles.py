"""The little CSS that decides whether text can be seen. In doubt it can: else a style could hide spam."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

# The declarations for each selector of the form `p`, `.name`, `p.name` or `#name`.
Sheet = dict[str, str]

_MAX_STYLE, _MAX_RULE = 2000, 300
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_BRACE = re.compile(r"([{}])")
_SIMPLE_SELECTOR = re.compile(r"[\w-]*+(?:[.#][\w-]++)?", re.A)
_LENGTH = re.compile(r"(-?[0-9]*+\.?[0-9]++|-?[0-9]++)([a-z%]*+)")
_RGB = re.compile(r"rgb\(([0-9]{1,3}) ?,? ?([0-9]{1,3}) ?,? ?([0-9]{1,3})\)")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})")
_COMBINATOR = re.compile(r"[\s>+~]")
_DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|color|background(?:-color|-image)?|font(?:-size)?|overflow"
    r"|(?:max-)?(?:height|width)|position|left|top)\s*+:([^;]*+)"
)
# What a rule that may or may not apply is taken to say, by the property that it sets.
_REVEALS = {
    "display": "display:block!important",
    "visibility": "visibility:visible",
    "font-size": "font-size:medium",
    "color": "color:some",
    "background": "background:other",
    "background-color": "background:other",
    "background-image": "background:other",
}
_RELATIVE = ("em", "%", "ex", "ch")


class Look(NamedTuple):
    """What an element hands down. A child can undo each of these, as it cannot undo `display: none`."""

    readable: bool = True
    tiny: bool = False
    invisible: bool = False
    colour: str = "000000"
    background: str = "ffffff"


PLAIN = Look()


def read_sheet(css: str) -> Sheet:
    """Rules that need more than one element's name to apply, or sit in `@media`, can only reveal."""
    sheet: Sheet = {}
    pieces = _BRACE.split(_COMMENT.sub("", css).replace("<!--", "").lower())
    depth = 0
    for at in range(1, len(pieces) - 1, 2):
        depth = depth + 1 if pieces[at] == "{" else max(depth - 1, 0)
        if pieces[at] != "{" or not (declared := _DECLARATION.findall(pieces[at + 1][-_MAX_STYLE:])):
            continue
        certain = ";".join(map(":".join, declared))
        possible = ";".join(
            {_REVEALS[name]: 0 for name, value in declared if name in _REVEALS and "none" not in value}
        )
        for selector in map(str.strip, pieces[at - 1].split(",")):
            simple = _SIMPLE_SELECTOR.match(_COMBINATOR.split(selector)[-1])
            name = (simple and simple[0]) or "*"
            style = certain if name == selector and depth == 1 else possible
            sheet[name] = f"{sheet.get(name, '')};{style}"[-_MAX_RULE:]
    return sheet


def restyled(around: Look, tag: str, attributes: Mapping[str, str | None], sheet: Sheet) -> Look | None:
    """Return an element's look, or None if nothing in it is shown."""
    get, style = attributes.get, ""
    if "hidden" in attributes:
        style = "display:none;"
    if tag == "font" and "size" in attributes:
        style += "font-size:medium;"
    if colour := get("color") if tag == "font" else get("text") if tag == "body" else tag == "a" and "link":
        style += f"color:{colour};"
    if background := (get("background") and "image") or get("bgcolor"):
        style += f"background:{background};"
    if sheet:
        names = ["*", tag]
        for name in (get("class") or "").lower().split()[:8]:
            names += "." + name, f"{tag}.{name}"
        if name := get("id") or "":
            names.append("#" + name.lower())
        style += ";".join(filter(None, map(sheet.get, names)))[-2 * _MAX_RULE :] + ";"
    return _apply(around, style[-_MAX_STYLE:] + (get("style") or "")[-_MAX_STYLE:])


def _properties(style: str) -> dict[str, str]:
    normal: dict[str, str] = {}
    important: dict[str, str] = {}
    for name, declared in _DECLARATION.findall(_COMMENT.sub("", style).lower()):
        value, bang, _ = declared.partition("!")
        (important if bang else normal)[name] = value.strip()
    return normal | important


def _at_most(value: str, most: float) -> bool:
    """Whether a length is no more than so many pixels."""
    length = _LENGTH.fullmatch(value)
    scale = {"em": 16, "rem": 16, "%": 0.16, "px": 1, "pt": 1, "": 1}.get(length[2], 100) if length else 0
    return length is not None and float(length[1]) * scale <= most


def _colour(value: str) -> str:
    if digits := _HEX.fullmatch(value):
        return digits[1] if len(digits[1]) == 6 else "".join(2 * digit for digit in digits[1])
    if channels := _RGB.fullmatch(value):
        return "".join(f"{int(channel):02x}" for channel in channels.groups())
    return {"white": "ffffff", "black": "000000"}.get(value, value)


@lru_cache(2048)
def _apply(around: Look, style: str) -> Look | None:
    get = _properties(style).get
    sizes = (get(name, "") for name in ("height", "max-height", "width", "max-width"))
    offsets = (get(name, "") for name in ("left", "top"))
    if (
        get("display") == "none"
        or _at_most(get("opacity", ""), 0)
        or (get("overflow") == "hidden" and any(_at_most(size, 1) for size in sizes))
        or (get("position") in ("absolute", "fixed") and any(_at_most(offset, -999) for offset in offsets))
    ):
        return None
    _, tiny, invisible, colour, background = around
    if size := get("font-size") or get("font", "").partition("/")[0].partition(" ")[0]:
        inherited = size == "inherit" or (size.endswith(_RELATIVE) and not size.endswith("rem"))
        tiny = _at_most(size, 1) or (tiny and inherited)
    if visibility := get("visibility"):
        invisible = visibility in ("hidden", "collapse")
    if (value := get("color", "inherit")) != "inherit":
        colour = _colour(value)
    value = get("background-image") or get("background-color") or get("background", "none")
    if value not in ("none", "transparent", "inherit"):
        background = _colour(value)
    readable = not (tiny or invisible or colour in (background, "transparent"))
    return Look(readable, tiny, invisible, colour, background)
