"""An optional line written by a language model. It stands beside the quotes, never in place of them."""

import re
import threading
import time
from itertools import takewhile
from typing import Any

from models.errors import UnbraidError
from models.summary.cues import FUNCTION_WORDS, word_set, words_of
from models.summary.quotes import shorten
from models.summary.values import Summary

DEFAULT_MODEL = "google/flan-t5-base"
LONGEST = 160
_MOST_TOKENS_IN, _MOST_TOKENS_OUT = 320, 48
_FEWEST_WORDS = 4
_PROMPT = "Dialogue:\n{chat}\n\nWhat was that dialogue about, in two sentences or less?"
_CAST = ("Anna", "Ben", "Carla", "David", "Emma")
"""The model learned to sum up chats between first names. With roles or nicks it copies a line instead."""
_CAST_NAME = re.compile(rf"\b(?:{'|'.join(_CAST)})\b")
_GUESSED_GENDER = word_set("he she him her his hers himself herself")
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])")
_CODE = re.compile(r"[\\=<>{}\[\]$`|@]|://|\w\(|^\w+: ")
_TECHNICAL = re.compile(r"[\d_/]|\w[.:]\w|^--?\w")
"""A word that may be a name from code, a path, an option or a number."""
_EDGES = "\"'“”`,.;:!?()"


class Gister:
    """Holds a sequence-to-sequence model of `transformers`, by its name on the hub or its folder."""

    def __init__(self, model: str = DEFAULT_MODEL, seconds: float = 5.0) -> None:
        try:
            import transformers
        except ImportError as error:
            raise UnbraidError("Gists need the summaries extra: install unbraid[summaries].") from error
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
            self._model: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, use_safetensors=True)
        except (ImportError, OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UnbraidError(
                f"Cannot load the gist model {model!r} ({cause}). Name a sequence-to-sequence model."
            ) from error
        self._seconds = seconds
        self._busy = threading.Lock()

    def gist(self, summary: Summary) -> str | None:
        """None if the quotes are too few to sum up, time runs out, or the line cannot be trusted.

        It blocks, so call it off the event loop. Waiting for another caller counts against the time.
        """
        deadline = time.monotonic() + self._seconds
        chat = dialogue(summary)
        if chat is None or not self._busy.acquire(timeout=self._seconds):
            return None
        try:
            line = self._write(_PROMPT.format(chat=chat), deadline - time.monotonic())
        finally:
            self._busy.release()
        return trusted(line, chat, asked=summary.question is not None) if line else None

    def _write(self, prompt: str, seconds: float) -> str | None:
        if seconds <= 0:
            return None
        inputs = self._tokenizer(prompt, return_tensors="pt", truncation=True, max_length=_MOST_TOKENS_IN)
        tokens = self._model.generate(
            **inputs,
            max_new_tokens=_MOST_TOKENS_OUT,
            max_time=seconds,
            do_sample=False,
        )[0]
        if tokens[-1] != self._tokenizer.eos_token_id:
            return None
        return " ".join(self._tokenizer.decode(tokens, skip_special_tokens=True).split())


def dialogue(summary: Summary) -> str | None:
    """The model reads only what the summary quotes, so a gist shows nobody more than the summary does."""
    quotes = [
        quote for quote in (summary.question, summary.answer, summary.outcome, *summary.points) if quote
    ]
    cast = dict(zip(dict.fromkeys(quote.message.sender for quote in quotes), _CAST, strict=False))
    lines = [f"{cast[quote.message.sender]}: {quote.text}" for quote in quotes]
    return "\n".join(lines) if len(lines) > 1 else None


def trusted(line: str, chat: str, *, asked: bool) -> str | None:
    """The sentences of the model's line up to the first that cannot be trusted, with roles for names."""

    def role(name: re.Match[str]) -> str:
        who = ("the asker" if name[0] == _CAST[0] else "a helper") if asked else "someone"
        return who if name.start() else who.capitalize()

    sentences = takewhile(lambda sentence: _is_faithful(sentence, chat), _SENTENCE_END.split(line))
    gist = " ".join(_CAST_NAME.sub(role, sentence) for sentence in sentences)
    return shorten(gist.replace("Someone and someone", "People"), LONGEST) or None


def _is_faithful(sentence: str, chat: str) -> bool:
    """No code and no links, no technical word that the chat lacks, and mostly the chat's own subject."""
    words = sentence.split()
    written = {word.strip(_EDGES) for word in chat.split()}
    invented = (word for word in words if word.strip(_EDGES) not in written)
    if len(words) < _FEWEST_WORDS or _CODE.search(sentence) or any(map(_TECHNICAL.search, invented)):
        return False
    plain = words_of(_CAST_NAME.sub("", sentence))
    stems = {word[:4] for word in words_of(chat)}
    content = [word for word in plain if word not in FUNCTION_WORDS]
    return _GUESSED_GENDER.isdisjoint(plain) and 2 * sum(word[:4] in stems for word in content) > len(content)
