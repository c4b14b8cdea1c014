"""The little CSS that decides whether text can be seen. In doubt it can: else a style could hide spam."""

import re
import zlib
from functools import lru_cache

from stream_nb.kernels import markup

# The declarations for each selector of the form `p`, `.name`, `p.name` or `#name`.
Sheet = dict[str, str]

_MAX_STYLE, _MAX_RULE = 2000, 300
_COMMENT_OR_STRING = re.compile(r"""/\*.*?(?:\*/|\Z)|"[^"\n]*+"|'[^'\n]*+'""", re.S)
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
_KNOWN_ELEMENTS, _KNOWN_BYTES = 2000, 500


class Styles(dict[bytes, int]):
    """The style of each element that `markup.scan` describes, worked out when first asked for."""

    def __init__(self, css: str) -> None:
        self.sheet = _read_sheet(css)

    def __missing__(self, element: bytes) -> int:
        tag, *items = element.decode(errors="replace").split(chr(markup.NEXT_ITEM))
        attributes = dict(zip(items[::2], items[1::2], strict=True))
        style = _style(_declarations(tag.removeprefix("x0"), attributes, self.sheet))
        if len(self) > _KNOWN_ELEMENTS:
            self.clear()
        if len(element) < _KNOWN_BYTES:
            self[element] = style
        return style


# Mail comes in runs from the same templates.
styles_under = lru_cache(16)(Styles)


def _read_sheet(css: str) -> Sheet:
    """Rules that need more than one element's name to apply, or sit in `@media`, can only reveal."""
    sheet: Sheet = {}
    pieces = _BRACE.split(_COMMENT_OR_STRING.sub("", css).replace("<!--", "").lower())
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


def _declarations(tag: str, attributes: dict[str, str], sheet: Sheet) -> str:
    """All that applies to an element, as CSS. Later declarations win."""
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
    return style[-_MAX_STYLE:] + get("style", "")[-_MAX_STYLE:]


def _properties(style: str) -> dict[str, str]:
    normal: dict[str, str] = {}
    important: dict[str, str] = {}
    for name, declared in _DECLARATION.findall(_COMMENT_OR_STRING.sub("", style).lower()):
        value, bang, _ = declared.partition("!")
        (important if bang else normal)[name] = value.strip()
    return normal | important


def _at_most(value: str, most: float) -> bool:
    """Whether a length is no more than so many pixels."""
    length = _LENGTH.fullmatch(value)
    scale = {"em": 16, "rem": 16, "%": 0.16, "px": 1, "pt": 1, "": 1}.get(length[2], 100) if length else 0
    return length is not None and float(length[1]) * scale <= most


def _colour(value: str) -> int:
    value = {"white": "fff", "black": "000"}.get(value, value)
    if digits := _HEX.fullmatch(value):
        six = digits[1] if len(digits[1]) == 6 else "".join(2 * digit for digit in digits[1])
        return markup.BLACK + int(six, 16)
    if channels := _RGB.fullmatch(value):
        return markup.BLACK + int.from_bytes(min(int(channel), 255) for channel in channels.groups())
    if value == "transparent":
        return markup.TRANSPARENT
    return markup.BLACK + 2**24 + zlib.crc32(value.encode()) % 2**24


@lru_cache(2048)
def _style(declarations: str) -> int:
    """What CSS changes in a look. A child can undo all of it but `GONE`."""
    get, style = _properties(declarations).get, 0
    sizes = (get(name, "") for name in ("height", "max-height", "width", "max-width"))
    offsets = (get(name, "") for name in ("left", "top"))
    if (
        get("display") == "none"
        or _at_most(get("opacity", ""), 0)
        or (get("overflow") == "hidden" and any(_at_most(size, 1) for size in sizes))
        or (get("position") in ("absolute", "fixed") and any(_at_most(offset, -999) for offset in offsets))
    ):
        return markup.GONE
    if size := get("font-size") or get("font", "").partition("/")[0].partition(" ")[0]:
        inherited = size == "inherit" or (size.endswith(_RELATIVE) and not size.endswith("rem"))
        style |= markup.TINY if _at_most(size, 1) else 0 if inherited else markup.SIZED
    if visibility := get("visibility"):
        style |= markup.INVISIBLE if visibility in ("hidden", "collapse") else markup.VISIBLE
    if (value := get("color", "inherit")) != "inherit":
        style |= _colour(value) << markup.COLOUR
    value = get("background-image") or get("background-color") or get("background", "none")
    if value not in ("none", "transparent", "inherit"):
        style |= _colour(value) << markup.BACKGROUND
    return style
