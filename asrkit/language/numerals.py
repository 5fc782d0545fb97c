"""Reading English numerals out, in all the usual ways."""

import re
from itertools import product

from asrkit.language.lexicon import Lexicon
from asrkit.text import word_key

MAX_READINGS = 8
_MAX_CHARACTERS = 40
_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth"}
_ORDINALS |= {"eight": "eighth", "nine": "ninth", "twelve": "twelfth"}
# One, several, a hundredth, and several hundredths.
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
}
_SIGNS = {"%": ["percent", "per cent"], "°": ["degrees"], "&": ["and"], "+": ["plus"]}
_MULTIPLES = {"k": "thousand", "m": "million", "bn": "billion"}
_WHOLE = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)"
_NUMBER = rf"(?:{_WHOLE}(?:\.\d+)*)"
_PIECE = re.compile(rf"{_WHOLE}(?:st|nd|rd|th)\b|{_NUMBER}|[^\W\d_]+(?:'[^\W\d_]+)?|[^-–:/.,()_]")


def has_english_numbers(words: Lexicon, *, teens: bool) -> bool:
    """Whether one to nine, and perhaps ten to nineteen, are among the words."""
    return all(word in words for word in _SMALL[1 : 20 if teens else 10])


def readings(token: str) -> list[tuple[str, ...]]:
    """The ways to say a token such as 21st, 1984, $3.50, 5% or mp3, likeliest first.

    There are none for a token with no digit or sign, or with a symbol that has no reading.
    """
    text = word_key(re.sub(r"^\.(?=\d)", "0.", token))
    if len(text) > _MAX_CHARACTERS or not re.search(r"[\d%°&+]", text):
        return []
    return list(dict.fromkeys(tuple(way.split()) for way in _ways(text)))[:MAX_READINGS]


def _ways(text: str) -> list[str]:
    if match := re.fullmatch(r"[-−]([$£€]?\d.*)", text):
        return _joined(["minus", "negative"], _ways(match[1]))
    if match := re.fullmatch(r"#(\d+)", text):
        return _joined(["number", ""], _number(match[1]))
    if match := re.fullmatch(rf"([$£€])({_NUMBER})(k|m|bn)?", text):
        return _money(match[2], _CURRENCIES[match[1]], _MULTIPLES.get(match[3]))
    if match := re.fullmatch(rf"({_NUMBER})([$£€])", text):
        return _money(match[1], _CURRENCIES[match[2]], None)
    if match := re.fullmatch(rf"({_WHOLE})(?:st|nd|rd|th)", text):
        return [_inflected(way, "th") for way in _cardinal(match[1])]
    if match := re.fullmatch(r"'?(\d*0)'?s", text):
        return [_inflected(way, "s") for way in _number(match[1])[:2]]
    if match := re.fullmatch(r"([01]?\d|2[0-4])(?::([0-5]\d))?(?:([ap])\.?m)?", text):
        if match[2] or match[3]:
            return _joined(_time(int(match[1]), match[2]), [f"{match[3]} m" if match[3] else ""])
        return _number(text)
    if match := re.fullmatch(r"([1-9])[/⁄]([2-9]|10|16)", text):
        return _fraction(int(match[1]), int(match[2]))
    if re.fullmatch(r"(?:\d{1,4}-)*\d{3}-\d{4}", text) and not text.endswith("000"):
        return _digits(text.replace("-", ""))  # a telephone number
    if match := re.fullmatch(rf"({_NUMBER})[-–]({_NUMBER}%?)", text):
        return _joined(_ways(match[1]), ["to", ""], _ways(match[2]))
    if re.fullmatch(_NUMBER, text):
        return _number(text)
    if re.fullmatch("[b-df-hj-np-tv-xz]+", text):  # with no vowel, as in mp3
        return [" ".join(text)]
    if text in _SIGNS or text.replace("'", "").isalpha():
        return _SIGNS.get(text, [text])
    pieces = _PIECE.findall(text)
    return _joined(*map(_ways, pieces)) if pieces not in ([], [text]) else []


def _joined(*parts: list[str]) -> list[str]:
    """One choice from each part; those that stray least from the first choices come first."""
    ranked = [(0, "")]
    for part in parts:
        longer = product(ranked, enumerate(part))
        ways = sorted(((a + b, f"{x} {y}") for (a, x), (b, y) in longer), key=lambda way: way[0])
        ranked = ways[:MAX_READINGS]
    return [way.strip() for _, way in ranked]


def _number(text: str) -> list[str]:
    """A whole number, which may be a year or a code, or a decimal."""
    if "." in text:
        whole, _, rest = text.partition(".")
        wholes = ["zero", "", "oh", "nought"] if whole == "0" else _cardinal(whole)
        if "." in rest:  # a version
            return _joined(wholes, ["point", "dot"], _number(rest))
        pairs = _cardinal(rest) if len(rest) == 2 and rest[0] != "0" else []
        return _joined(wholes, ["point"], _digits(rest) + pairs)
    if "," in text or len(text) < 3:
        return _digits(text)[::-1] if text[0] == "0" and text != "0" else _counted(text)
    if text[0] == "0" or (len(text) > 6 and not text.endswith("000")):
        return _digits(text) + ([] if text[0] == "0" else _cardinal(text))
    high, low = divmod(int(text), 100)
    in_pairs = []
    if high < 100 and low:
        in_pairs = [f"{_spelled(high)} {'oh ' if low < 10 else ''}{_spelled(low)}"]
    if 1100 <= int(text) < 2000 or 2010 <= int(text) < 2100:  # most likely a year
        return in_pairs + _hundreds(text) + _cardinal(text) + _digits(text)
    return _cardinal(text) + in_pairs + _hundreds(text) + _digits(text)


def _counted(text: str) -> list[str]:
    return ["zero", "oh"] if text == "0" else _cardinal(text) + _hundreds(text)


def _hundreds(text: str) -> list[str]:
    """As in fifteen hundred, where that is said."""
    high, low = divmod(int(text.replace(",", "")), 100)
    if not (10 < high < 100 and high % 10):
        return []
    head = f"{_spelled(high)} hundred"
    return _joined([head], ["and", ""], [_spelled(low)]) if low else [head]


def _cardinal(text: str) -> list[str]:
    value = int(text.replace(",", ""))
    if value >= 1000 * max(_SCALES):
        return _digits(text.replace(",", ""))
    ways = list(dict.fromkeys([_spelled(value), _spelled(value, "and ")]))
    return ways + [f"a {way[4:]}" for way in reversed(ways) if way.startswith("one ")]


def _spelled(value: int, conjunction: str = "") -> str:
    if value < 20:
        return _SMALL[value]
    if value < 100:
        return _TENS[value // 10] + (f" {_SMALL[value % 10]}" if value % 10 else "")
    scale = next(scale for scale in _SCALES if scale <= value)
    count, rest = divmod(value, scale)
    head = f"{_spelled(count, conjunction)} {_SCALES[scale]}"
    if not rest:
        return head
    return f"{head} {conjunction if rest < 100 else ''}{_spelled(rest, conjunction)}"


def _digits(text: str) -> list[str]:
    way = " ".join(_SMALL[int(digit)] for digit in text)
    return list(dict.fromkeys([way, way.replace("zero", "oh")]))


def _inflected(way: str, ending: str) -> str:
    """A number with its last word as an ordinal (th) or a plural (s)."""
    *words, last = way.split()
    if ending == "th" and last in _ORDINALS:
        return " ".join([*words, _ORDINALS[last]])
    return " ".join([*words, re.sub("y$", "ie", last) + ending])


def _money(amount: str, names: tuple[str, str, str, str], multiple: str | None) -> list[str]:
    unit, units, cent, cents = names
    whole, _, fraction = amount.partition(".")
    if multiple or (fraction and not re.fullmatch(r"\d\d", fraction)):
        return _joined(
            _number(amount) if fraction else _cardinal(whole), [f"{multiple or ''} {units}"]
        )
    counts = _cardinal(whole) + _hundreds(whole)
    large = _joined([*counts, "a"], [unit]) if whole == "1" else _joined(counts, [units])
    if not int(fraction or 0):
        return large
    number = _spelled(int(fraction))
    small = f"{number} {cent if fraction == '01' else cents}"
    if whole == "0":
        return [small]
    short = f"oh {number}" if fraction[0] == "0" else number
    in_full = _joined(large[:2], [f"and {small}", number, small])
    return [in_full[0], f"{counts[0]} {short}", *in_full[1:]]


def _time(hour: int, minutes: str | None) -> list[str]:
    if minutes is None:
        return [_spelled(hour)]
    if minutes == "00":
        return _joined([_spelled(hour)], ["o'clock", "", "hundred"])
    return [f"{_spelled(hour)} {'oh ' if minutes[0] == '0' else ''}{_spelled(int(minutes))}"]


def _fraction(count: int, parts: int) -> list[str]:
    ordinal = _inflected(_spelled(parts), "th")
    names = {2: ["half"], 4: ["quarter", ordinal]}.get(parts, [ordinal])
    if count == 1:
        ways = _joined(["one", "an" if parts == 8 else "a"], names)
    else:
        ways = _joined([_spelled(count)], ["halves" if x == "half" else f"{x}s" for x in names])
    return ways + _joined([_spelled(count)], ["over", ""], [_spelled(parts)])
