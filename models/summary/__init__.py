"""A thread's title, question, answer and state, in people's own words."""

from collections.abc import Sequence

from models.message import Move, Placed
from models.summary.values import Quote, State, Summary

__all__ = ["Quote", "State", "Summary", "summarise"]


def summarise(thread: Sequence[Placed], *, answer: str | None = None) -> Summary:
    """Summarise a thread, oldest message first. `answer` is the id of a message that a person chose."""
    said = [placed for placed in thread if placed.message.text.strip()]
    if not said:
        return Summary("", State.DISCUSSION)
    people = tuple(dict.fromkeys(placed.message.sender for placed in said))
    asking = next((placed for placed in said if _makes(placed, Move.K2)), None)
    title = " ".join((asking or said[0]).message.text.split()[:10])[:80]
    chosen = next((placed for placed in said if placed.message.id == answer), None)
    if chosen:
        return Summary(title, State.RESOLVED, _quote(asking or said[0]), _quote(chosen), people=people)
    if asking is None:
        return Summary(title, State.DISCUSSION, points=tuple(map(_quote, said[:3])), people=people)
    asker, later = asking.message.sender, said[said.index(asking) + 1 :]
    reply = next((p for p in later if p.message.sender != asker and _makes(p, Move.K1)), None)
    if reply is None:
        return Summary(title, State.UNANSWERED, _quote(asking), people=people)
    later = later[later.index(reply) :]
    thanks = next((p for p in later if p.message.sender == asker and "thank" in p.message.text.lower()), None)
    state, outcome = (State.RESOLVED, _quote(thanks)) if thanks else (State.ANSWERED, None)
    return Summary(title, state, _quote(asking), _quote(reply), outcome, people=people)


def _makes(placed: Placed, move: Move) -> bool:
    return any(sentence.move is move for sentence in placed.sentences)


def _quote(placed: Placed) -> Quote:
    return Quote(placed.message, " ".join(placed.message.text.split())[:240])
