"""Splits text into the terms that are searched. The rules are the same on every database and locale."""

import re
import unicodedata
import zlib
from collections.abc import Iterator

from Stemmer import Stemmer

MAX_CHARACTERS = 20_000
"""Of a longer message, only the start is searched."""
MAX_QUERY_TERMS = 64
STARTS = (4, 7)
"""The first letters of a word, in these lengths, are indexed too, so that a part of it leads to it."""

_MARKS = "\u0300-\u036f"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, and Korean, whose particles cling to its words."""
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:(?:[._:-]|::|__){_LETTER}+)*(?:(?:\+\+|#)(?![a-zA-Z]))?")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_PART = re.compile(r"[^._:-]+")
_JOINED = re.compile(r"(?<![^.:])[^.:_-]++[_-][^.:]+")
"""Such as `read_csv` in `pd.read_csv`."""
_CAMEL = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_HUMP = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_PLAIN = re.compile(r"[^\W_]+")
_ACCENT = re.compile(f"[{_MARKS}]")
_STOP_WORDS = frozenset(
    """a about am an and any anybody anyone are as at be been but by can could d did do does for from get had
    has have hello help hey hi how i if in is it its just know ll m me my no not of on or please re s should
    so some somebody someone t thanks that the there this to ve was way we what when where which who why will
    with would you в и как ли на не по с у что это я""".split()  # noqa: SIM905
)
# Without their caches, the stemmers keep no words, and threads can share them.
_ENGLISH, _RUSSIAN = Stemmer("english", 0), Stemmer("russian", 0)


def lowered_words(text: str) -> Iterator[str]:
    """In lower case. A name such as `read_csv` or `HashMap` counts as a whole and as each of its parts."""
    for word in _WORD.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS])):
        if not word.isascii() and _IS_UNSPACED.match(word):
            # Pairs of characters stand in for words. A Chinese character can be a word by itself.
            yield from (word[start : start + 2] for start in range(len(word) - 1))
            yield from (each for each in word if len(word) == 1 or "\u3400" <= each <= "\u9fff")
            continue
        yield word.casefold()
        parts = [word] if word.isalnum() else _PART.findall(word)
        if len(parts) > 2:
            yield from (name.casefold() for name in _JOINED.findall(word) if name != word)
        for part in parts:
            if len(parts) > 1:
                yield part.casefold()
            if not part.islower() and part.isascii() and _HUMP.search(part):
                yield from map(str.lower, _CAMEL.findall(part))


def without_accents(word: str) -> str:
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))


def stem(word: str) -> str:
    return str(_ENGLISH.stemWord(word if word.isascii() else without_accents(_RUSSIAN.stemWord(word))))


def term_of(word: str) -> int:
    """A term is the 32-bit hash of a stem, so that the index needs no dictionary."""
    return zlib.crc32(stem(word).encode())


def terms_of(text: str) -> list[int]:
    return [term_of(word) for word in lowered_words(text)]


def query_words(query: str) -> list[str]:
    """The words that are searched for. Very common ones count only in a query that has no others."""
    words = list(dict.fromkeys(lowered_words(query)))
    return ([word for word in words if word not in _STOP_WORDS] or words)[:MAX_QUERY_TERMS]


def start_terms(word: str) -> list[int]:
    """The terms for the first letters of a word, the longest last."""
    return [
        zlib.crc32(f"^{word[:length]}".encode())
        for length in STARTS
        if len(word) >= length and word.isalpha()
    ]


def plain_words(text: str) -> list[str]:
    """In order, and without punctuation, which people change when they paste or retype words."""
    return _PLAIN.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold())
