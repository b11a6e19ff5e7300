"""What the classifiers see of a sentence's own words."""

import re
from itertools import pairwise, product, repeat

from models.negotiation.linear import Feature
from models.negotiation.sentences import Span

_TOKEN = re.compile(r"[\w']+|\S")
_UNWORDED = re.compile(r"(https?://\S+|\[<-link->\])|(`[^`]+`|\[<-code->\])|@[\w.:-]*\w")
_MAX_CHARACTERS = 400
_CLASSES = {
    "WH": "what how why where which when who whats what's how's where's как что почему где кто",
    "AUX": "is are was were am do does did can could would should will have has had may might shall",
    "NOT": "not no never cant can't cannot dont don't doesnt doesn't didnt didn't wont won't isnt isn't "
    "unable couldn't haven't nothing не нет",
    "I": "i we i'm im i've ive i'd my me our я меня мне",
    "YOU": "you u your ur you're youre you'll you've you'd ты вы",
    "ANY": "anyone anybody someone somebody any1 everyone guys folks",
    "IT": "it this that there these those they it's its that's thats there's",
    "DET": "a an the some any",
    "AND": "and but so or because if then though",
    "PREP": "to in on of for with from at about by into",
    "TRY": "try use run check install type see look go make add put open read remove set change just",
    "FAIL": "error errors problem problems issue issues trouble "
    "fails failed failing fail crashes stuck wrong broken help",
    "STILL": "still same again anymore",
    "WANT": "want need trying tried wondering looking wanna wonder",
    "OK": "ok okay k kk alright oh ohh ah ahh aha yep right true indeed agreed exactly perfect "
    "cool nice great good awesome sweet wow hmm hm lol haha hehe np",
    "YES": "yes yeah yea yah yeh ya yup nope sure да",
    "THANKS": "thanks thank thx ty thanx tnx cheers спасибо",
    "HI": "hi hello hey morning bye привет",
    **{mark: mark for mark in "?!,.:*@"},
    "LINK": "_link",
    "CODE": "_code",
}
_CLASS_OF = {word: name for name, words in _CLASSES.items() for word in words.split()}
"""Closed word classes stand in for the paper's part-of-speech tags."""
_ASSENT = frozenset(word for word, name in _CLASS_OF.items() if name in {"OK", "YES", "THANKS"})
_OTHER_WORD = repeat("W")
_LENGTH = [0, 1, 2, 3, 4, 4, 5, 5, 5, 6, 6, 6, 6, 6, 7, 7, 7, 7, 7, 7, 7, 8]


def _placeholder(found: re.Match[str]) -> str:
    return " _link " if found[1] else " _code " if found[2] else " @ "


def tokens_of(text: str, span: Span) -> list[str]:
    """Lower-case words and marks. Of a long sentence, only its two ends."""
    start, end, kind = span
    if kind != "prose":
        return [f"_{kind}"]
    sentence = text[start:end]
    if end - start > _MAX_CHARACTERS:
        sentence = f"{sentence[: _MAX_CHARACTERS // 2]} {sentence[-_MAX_CHARACTERS // 2 :]}"
    sentence = sentence.lower()
    if not sentence.isascii():
        sentence = sentence.replace("’", "'").replace("？", "?").replace("؟", "?")
    if "@" in sentence or "`" in sentence or "://" in sentence or "[<" in sentence:
        sentence = _UNWORDED.sub(_placeholder, sentence)
    return _TOKEN.findall(sentence) or ["_"]


def assents(tokens: list[str]) -> bool:
    """Whether a sentence starts with a word of assent or thanks, perhaps after a name."""
    return not _ASSENT.isdisjoint(tokens[:3])


def opens_a_question(tokens: list[str]) -> bool:
    """Whether a sentence starts as "how ..." or "do you ..." does, perhaps after a name."""
    classes = [*map(_CLASS_OF.get, tokens[:5])]
    inverted = any(pair in pairwise(classes) for pair in product(["AUX"], ("YOU", "I", "IT", "ANY")))
    return inverted or "WH" in classes[:3]


def wording_features(tokens: list[str]) -> list[Feature]:
    """Unigrams, bigrams, word classes, and how the sentence starts and ends."""
    # "ana: how ..." and "ok, how ..." start as "how ..." does.
    skip = 2 if len(tokens) > 2 and tokens[1] in ":," else 1 if len(tokens) > 1 and tokens[0] == "@" else 0
    body = tokens[skip:]
    classes = [*map(_CLASS_OF.get, body, _OTHER_WORD)]
    asks, length = "?" in body, _LENGTH[min(len(body), 21)]
    return [
        *tokens,
        *pairwise(body),
        *classes,
        *pairwise(classes),
        "Bias",
        ("Lead", _CLASS_OF.get(tokens[0], "W") if skip else "", classes[0]),
        ("First", body[0]),
        ("Last", body[-1]),
        ("Start", *classes[:2]),
        ("Opening", *classes[:3]),
        ("Length", length, asks),
        ("Shape", classes[0], min(length, 4), asks),
        ("End", classes[-1], min(length, 4)),
        ("Addressed", skip, asks),
    ]
