"""Write the table that folds Unicode text: `python -m devtools.fold_table`.

The table is committed, not built at install time, because each Python ships another Unicode version and a
token's hash is part of the snapshot format. The committed one comes from Unicode 15.1 (Python 3.13).
"""

import re
import sys
import unicodedata
from pathlib import Path

import numpy as np

ALONE, MARK, KEEP = 1, 2, 4
TEXT_BYTES, GROWTH = 13, 4
TARGET = Path(__file__).parent.parent / "stream_nb" / "tokenisers" / "fold_table.npz"

UNSPACED = (
    *("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "BOPOMOFO", "YI ", "THAI", "LAO", "KHMER"),
    *("MYANMAR", "TIBETAN", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)
INVISIBLE = ("VARIATION SELECTOR", "FILLER", "GRAPHEME JOINER", "EMOJI MODIFIER", "VOWEL INHERENT", "TATWEEL")
QUOTES = {"SINGLE QUOTATION": "'", "LETTER APOSTROPHE": "'", "DOUBLE QUOTATION": '"'}
# Unicode does not decompose these styled letters. The dotless i is here because its capital is a plain I.
STYLED = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE \w+ LATIN CAPITAL LETTER|LATIN SMALL LETTER DOTLESS) ([A-Z])"
)
# Underlining and striking through, and the dot that folding a Turkish capital I leaves behind.
DECORATIONS = "\u0305\u0332\u0333\u0334\u0335\u0336\u0337\u0307"

# For each Latin letter, the letters that pass for it. A name in lower case means the small letter only,
# one in capitals the capital only, and one in title case both.
CYRILLIC = {
    "a": "A,a", "b": "Ve,Soft Sign", "c": "Es", "d": "Komi De", "e": "Ie", "h": "En,Shha", "j": "Je",
    "i": "Byelorussian-Ukrainian I", "k": "Ka", "l": "palochka", "m": "Em", "n": "pe", "o": "O,o",
    "p": "Er", "q": "Qa", "r": "ghe", "s": "Dze", "t": "Te", "w": "We", "x": "Ha", "y": "U,u,Straight U",
}  # fmt: skip
GREEK = {
    "a": "Alpha", "b": "BETA", "e": "Epsilon", "h": "ETA", "i": "Iota", "k": "Kappa", "m": "MU",
    "n": "NU,eta", "o": "Omicron", "p": "Rho", "t": "Tau", "u": "upsilon", "v": "nu", "w": "omega",
    "x": "Chi", "y": "UPSILON,gamma", "z": "ZETA",
}  # fmt: skip


def look_alikes() -> dict[str, str]:
    found = {}
    for script, letters in (("CYRILLIC", CYRILLIC), ("GREEK", GREEK)):
        for latin, names in letters.items():
            for name in names.split(","):
                cases = ["SMALL"] * (not name.isupper()) + ["CAPITAL"] * (not name.islower())
                found |= {unicodedata.lookup(f"{script} {case} LETTER {name}"): latin for case in cases}
    return found


def fold(character: str) -> str:
    """Fold one character that is already decomposed. Spaces around it make it a word of its own."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character.isascii():
        return character
    if category == "Cf" or character in DECORATIONS or any(word in name for word in INVISIBLE):
        return ""
    if styled := STYLED.fullmatch(name):
        return styled[1].lower()
    if category[0] == "Z" or category in ("Cc", "Cs", "Co") or name == "REPLACEMENT CHARACTER":
        return " "
    if category == "Nd":
        return str(unicodedata.digit(character))
    if plain := "-" if category == "Pd" else next((QUOTES[key] for key in QUOTES if key in name), ""):
        return plain
    if category[0] == "M" or (category[0] in "LN" and not name.startswith(UNSPACED)):
        return character
    return f" {character} "


def entry(character: str, latin: str) -> bytes:
    """Sixteen bytes: the replacement, its length, flags, and the Latin letter that it passes for."""
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    text = ""
    for part in parts:
        joins = unicodedata.category(part)[0] == "M" and text.endswith(" ") and text.strip()
        text = text[:-1] + fold(part) + " " if joins else text + fold(part)
    size = len(character.encode(errors="surrogatepass"))
    if len(text.encode()) > min(TEXT_BYTES, GROWTH * size):
        text = f" {character} "
    flags = MARK * (unicodedata.category(parts[0])[0] == "M" or not text)
    flags |= ALONE * (text.endswith(" ") and bool(text.strip()))
    if text in (character, f" {character} "):
        flags, text = flags | KEEP, ""
    data = text.encode()
    return data.ljust(TEXT_BYTES, b"\0") + bytes([len(data), flags, ord(latin or "\0")])


def main() -> None:
    latin = look_alikes()
    rows: dict[bytes, int] = {}
    characters = map(chr, range(sys.maxunicode + 1))
    index = [rows.setdefault(entry(each, latin.get(each, "")), len(rows)) for each in characters]
    entries = np.frombuffer(b"".join(rows), np.uint8)
    np.savez_compressed(TARGET, index=np.array(index, np.uint16), entries=entries)


if __name__ == "__main__":
    main()
