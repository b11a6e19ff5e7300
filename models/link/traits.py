"""What a message is like by itself, whatever was said around it."""

import math
import re
from typing import NamedTuple

from models.link.encoder import Encoded, Encoder, Floats, shortened, words_of
from models.message import Addressee

_ADDRESS = re.compile(r"@\w|[^\s:,]{2,30} ?[:,] ")
_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|webp|mp4|mov|pdf|log|txt)\)?$", re.IGNORECASE)
_GREETINGS = frozenset({"hi", "hello", "hey", "hiya", "morning", "greetings", "folks", "guys", "everyone"})
_THANKS = frozenset({"thanks", "thank", "thx", "ty", "thanx", "cheers", "tnx"})
_TO_ANYONE = frozenset({"anyone", "anybody", "someone", "somebody", "question"})
_YOU = frozenset({"you", "your", "u", "ur"})
_POINTING_BACK = frozenset({"it", "that", "this", "those", "they", "then", "also", "too", "still", "though"})


class Traits(NamedTuple):
    """A new trait goes last, because the second pass knows its weights by their order."""

    length: float
    substance: float
    question_mark: float
    ends_asking: float
    ends_open: float
    capital: float
    link: float
    code: float
    quote: float
    attachment: float
    bot_command: float
    looks_addressed: float
    addressed: float
    greets: float
    thanks: float
    to_anyone: float
    says_you: float
    points_back: float
    gives: float
    asks: float
    acknowledges: float
    opens_asking: float


def without_names(text: str, addressees: tuple[Addressee, ...]) -> str:
    for named in reversed(addressees):
        text = text[: named.start] + text[named.end :]
    return shortened(text).strip(" \t\n:,")


def describe(
    encoder: Encoder, text: str, addressees: tuple[Addressee, ...], moves: Floats
) -> tuple[Traits, Encoded]:
    """`moves` holds each sentence's probabilities of K1, K2, f and o."""
    body = without_names(text, addressees).replace("？", "?")
    words = words_of(body)
    encoded = encoder.encode(words)
    said = set(words)
    sentences = moves.tolist() or [[0.0] * 4]
    gives, asks, acknowledges, _ = map(max, zip(*sentences, strict=True))
    traits = Traits(
        length=math.log1p(len(body)),
        substance=math.log1p(sum(encoded.rarities.values())),
        question_mark="?" in said,
        ends_asking=body.endswith("?"),
        ends_open=text.endswith((":", ",", "..", "…")),
        capital=body[:1].isupper(),
        link="://" in body,
        code="`" in body or "\n  " in body,
        quote=body.startswith(">") or "\n>" in body,
        attachment=_ATTACHMENT.search(body[-6:]) is not None,
        bot_command=body.startswith("!"),
        looks_addressed=_ADDRESS.match(text) is not None,
        addressed=bool(addressees),
        greets=not _GREETINGS.isdisjoint(words[:3]),
        thanks=not _THANKS.isdisjoint(said),
        to_anyone=not _TO_ANYONE.isdisjoint(said),
        says_you=not _YOU.isdisjoint(said),
        points_back=not _POINTING_BACK.isdisjoint(words[:6]),
        gives=gives,
        asks=asks,
        acknowledges=acknowledges,
        opens_asking=sentences[0][1],
    )
    return traits, encoded
